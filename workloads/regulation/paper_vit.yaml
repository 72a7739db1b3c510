description: The paper's best model, ViT-B/16 with intensities learned from a random start
extends: regulation/paper
model:
  backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
  variant: rand_learn_e_reg
