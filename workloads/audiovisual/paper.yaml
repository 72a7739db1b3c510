description: "Table 3, both: VGG16 with attention and the audio network, fused, on whichever sides the data has"
workload: audiovisual
data:
  image_size: 224
  frames: 8
  augment: true
train:
  epochs: 30
  batch_size: 16
  lr: 1.0e-4
  lr_schedule: cosine
  weight_decay: 0.05
  clip_norm: 5
