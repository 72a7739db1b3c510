description: "The fourth rung: the fusion transformer and its contrastive loss"
extends: public_art/multimodal_cnn_lstm
model:
  fusion: attention
loss:
  contrastive: 0.1
