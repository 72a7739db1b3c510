description: "Baseline: the EEG-MLP on each second's mean EEG and GSR"
extends: neurovision/paper
model:
  variant: signals
