description: "Table 1: the mean logits of VGG19 and the BiGRUs, trained apart"
extends: bioart/paper
model:
  variant: late_fusion
  backbone: vgg19.tv_in1k
  channel_attention: false
