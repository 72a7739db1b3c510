description: NeuroVision's transformer and fusion, with the settings that the paper does not give.
parameters:
  model.variant: {choice: [concat, early, attention]}
  model.layers: {int: [1, 12]}
  model.classifier_hidden: {choice: [64, 256, 512]}
  model.dropout: {uniform: [0.0, 0.5]}
  train.lr: {loguniform: [1.0e-5, 3.0e-3]}
