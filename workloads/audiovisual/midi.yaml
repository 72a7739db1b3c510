description: "Fig. 3: the audio network on statistics of the notes. It needs only MIDI files"
extends: audiovisual/audio
data:
  inputs: [midi]
train:
  epochs: 20
