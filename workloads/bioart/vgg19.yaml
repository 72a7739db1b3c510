description: "Table 1: VGG19 on the artwork alone"
extends: bioart/paper
model:
  variant: image
  backbone: vgg19.tv_in1k
