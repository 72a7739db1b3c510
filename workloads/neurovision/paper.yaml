description: "The paper's model and settings, tested on subjects that it has not seen"
workload: neurovision
data:
  image_size: 224
train:
  epochs: 100
  batch_size: 32
  optimizer: adam
  lr: 1.0e-4
