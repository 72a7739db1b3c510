description: The optimiser with its learning rate, weight decay and momentum.
parameters:
  train.optimizer: {choice: [adamw, sgd]}
  train.lr: {loguniform: [1.0e-5, 1.0e-1]}
  train.weight_decay: {loguniform: [1.0e-6, 1.0e-1]}
  train.momentum: {uniform: [0.5, 0.99], when: {train.optimizer: sgd}}
