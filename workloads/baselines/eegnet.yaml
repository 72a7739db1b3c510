description: EEGNet
baseline_for: eeg
workload: baselines
model:
  baseline: eegnet
train:
  epochs: 40
  patience: 15
  optimizer: adam
  lr: 3.0e-3
