description: "The same architecture, narrower and on a frozen ResNet-18, for a laptop"
workload: bioart
data:
  image_size: 96
model:
  freeze: true
  hidden: 16
  width: 64
train:
  epochs: 15
  optimizer: adam
  lr: 3.0e-3
  clip_norm: 1
