description: The audio-visual model's reduction, its CNN along the segments, and its training.
parameters:
  model.dimensions: {int: [10, 400]}
  model.channels: {choice: [0, 16, 32, 64, 128]}
  model.dropout: {uniform: [0.0, 0.6]}
  train.lr: {loguniform: [2.0e-4, 1.0e-2]}
  train.weight_decay: {loguniform: [1.0e-3, 1.0]}
