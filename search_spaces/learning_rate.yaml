description: The learning rate, from 1e-4 to 1e-2.
parameters:
  train.lr: {loguniform: [1.0e-4, 1.0e-2]}
