description: "The same architecture for a laptop: four small frames through a frozen ResNet-18"
workload: audiovisual
data:
  image_size: 64
  frames: 4
model:
  backbone: resnet18.a1_in1k
  freeze: true
train:
  epochs: 15
  batch_size: 32
  lr: 2.0e-3
  lr_schedule: cosine
  weight_decay: 0.05
  monitor: loss
