description: "A control for the paper's model: one intensity for every image"
extends: regulation/paper
model:
  control: constant_gate
