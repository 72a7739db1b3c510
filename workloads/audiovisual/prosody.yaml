description: "Table 2: the 25 prosodic features alone"
extends: audiovisual/audio
model:
  features: prosody
