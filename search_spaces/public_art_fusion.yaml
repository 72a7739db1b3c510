description: The weight and temperature of the public-art model's contrastive loss, its fusion's depth, and its training.
parameters:
  loss.contrastive: {loguniform: [0.003, 1.0]}
  loss.temperature: {loguniform: [0.03, 0.5]}
  model.layers: {int: [1, 4]}
  model.dropout: {uniform: [0.0, 0.4]}
  train.lr: {loguniform: [1.0e-4, 3.0e-3]}
