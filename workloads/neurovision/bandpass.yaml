description: "Table 2, C2: a band-pass before the mean, which leaves next to nothing"
extends: neurovision/paper
data:
  eeg_band: [1, 45]
