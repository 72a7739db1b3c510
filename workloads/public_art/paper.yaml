description: "The paper's model and settings, on whichever of its inputs the data has"
workload: public_art
data:
  image_size: 224
  frames: 32
  augment: true
train:
  epochs: 10
  batch_size: 32
  optimizer: adamw
  lr: 1.0e-3
  weight_decay: 0.01
