description: The paper's settings, with ResNet-50 and learned intensities
workload: regulation
data:
  image_size: 224
  augment: true
model:
  backbone: resnet50.a1_in1k
  variant: learn_e_reg
train:
  epochs: 200
  batch_size: 32
  optimizer: sgd
  lr: 1.0e-3
  momentum: 0.9
