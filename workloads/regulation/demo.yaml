description: Tiny encoders trained from scratch, for synthetic data. It downloads nothing
workload: regulation
data:
  image_size: 32
model:
  backbone: test_resnet
  pretrained: false
train:
  epochs: 8
  optimizer: adam
  lr: 3.0e-3
  lr_schedule: cosine
