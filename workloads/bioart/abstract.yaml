description: "The model of the paper's abstract: ViT-B/16, wavelets and 1-D CNNs, distilled into a small student"
extends: bioart/paper
model:
  variant: abstract
  backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
  student: vit_tiny_patch16_224.augreg_in21k_ft_in1k
loss: {align: 0, temporal: 0, mse: 0.5}
