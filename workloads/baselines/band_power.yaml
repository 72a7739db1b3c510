description: Linear on band power
baseline_for: eeg
workload: baselines
model:
  baseline: band_power
train:
  epochs: 60
  patience: 20
  lr: 3.0e-3
  weight_decay: 0.01
