description: "The same architecture for a laptop: narrower, on a frozen ResNet-18"
workload: public_art
data:
  image_size: 96
  frames: 16
model:
  backbone: resnet18.a1_in1k
  freeze: true
  keep_time: true
  denoise: false
  width: 64
  layers: 1
  heads: 4
  feed_forward: 128
  hidden: 64
train:
  epochs: 40
  batch_size: 16
  lr: 2.0e-3
  lr_schedule: cosine
  weight_decay: 0.01
  clip_norm: 1
