description: "Baseline: ViT-B/16 on single frames, averaged"
extends: public_art/cnn
model:
  backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
train:
  lr: 1.0e-4
