description: "The paper's model and settings: ResNet-18, three BiGRUs and cross-modal attention"
workload: bioart
data:
  image_size: 224
model:
  backbone: resnet18.a1_in1k
train:
  epochs: 100
  batch_size: 32
  optimizer: adam
  lr: 1.0e-4
  weight_decay: 1.0e-5
  monitor: macro_f1
