description: "Baseline: ViT-B/16 on the face"
extends: neurovision/paper
model:
  variant: backbone
  backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
