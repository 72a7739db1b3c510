description: "Tables 2 and 3, fused audio: prosody and MFCCs. It needs only sound, or videos that have it"
workload: audiovisual
model:
  sides: sound
train:
  epochs: 40
  batch_size: 32
  lr: 1.0e-3
  lr_schedule: cosine
  weight_decay: 0.05
  monitor: loss
