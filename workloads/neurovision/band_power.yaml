description: "Beyond the paper: its model on the EEG's band power"
extends: neurovision/paper
data:
  eeg_features: band_power
