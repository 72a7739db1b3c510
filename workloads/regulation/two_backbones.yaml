description: "A control for the paper's model: two plain classifiers, averaged"
extends: regulation/paper
model:
  control: two_backbones
