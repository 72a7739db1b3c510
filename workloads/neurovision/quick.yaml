description: "The same architecture for a laptop: two layers on a frozen ResNet-18, and the EEG's band power"
workload: neurovision
data:
  image_size: 128
  eeg_features: band_power
model:
  backbone: resnet18.a1_in1k
  freeze: true
  width: 64
  layers: 2
  heads: 4
  head_size: 16
  mlp: 128
  classifier_hidden: 64
train:
  epochs: 20
  lr: 1.0e-3
  weight_decay: 0.01
