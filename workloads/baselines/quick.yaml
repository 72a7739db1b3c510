description: EEGNet for a few epochs
extends: baselines/eegnet
train:
  epochs: 10
