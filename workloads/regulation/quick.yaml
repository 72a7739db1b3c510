description: The same three encoders and gate on a frozen ResNet-18, for a laptop
workload: regulation
data:
  image_size: 96
model:
  backbone: resnet18.a1_in1k
  freeze: true
  variant: learn_e_reg
train:
  epochs: 15
  optimizer: adam
  lr: 3.0e-3
