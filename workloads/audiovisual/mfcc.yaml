description: "Table 2: MFCCs alone"
extends: audiovisual/audio
model:
  features: mfcc
