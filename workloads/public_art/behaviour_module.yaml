description: "The fifth rung: the behaviour module. The paper's model differs only by its 3D backbone"
extends: public_art/cross_attention
model:
  behaviour: true
