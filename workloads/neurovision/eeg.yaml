description: "EEG alone, as band power. It needs no video"
extends: neurovision/quick
data:
  inputs: eeg
  augment: true
model:
  variant: signals
train:
  epochs: 40
  lr: 3.0e-3
