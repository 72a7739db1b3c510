description: NeuroVision's EEG branch, on band power. Its bands, the MLP's size and its training.
parameters:
  data.bands: {choice: [[1, 4, 8, 13, 30, 45], [4, 8, 13, 30, 45], [4, 8, 10, 13, 20, 30, 45]]}
  model.signal_hidden: {choice: [32, 64, 128]}
  model.dropout: {uniform: [0.0, 0.5]}
  train.lr: {loguniform: [1.0e-4, 1.0e-2]}
  train.weight_decay: {loguniform: [1.0e-4, 1.0]}
