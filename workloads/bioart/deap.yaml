description: "DEAP as the paper uses it: 14 EEG channels and GSR, valence in three classes"
extends: bioart/paper
data:
  inputs: [eeg, gsr]
  channels: [AF3, F7, F3, FC5, T7, P7, O1, O2, P8, T8, FC6, F4, F8, AF4]
  baseline: 3
  window: 30
  target: valence
  bins: [3.5, 6.5]
model:
  variant: physiology
