description: "Table 2, C3: artefacts removed by ICA before the mean"
extends: neurovision/paper
data:
  eeg_ica: true
