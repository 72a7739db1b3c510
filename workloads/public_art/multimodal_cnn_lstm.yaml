description: "Baseline, and the third rung: every modality, concatenated"
extends: public_art/cnn_lstm
model:
  modalities: []
  fusion: concat
loss:
  contrastive: 0
