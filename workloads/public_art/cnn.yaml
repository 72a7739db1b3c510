description: "Baseline, and the ladder's first rung: ResNet-50 on single frames, averaged"
extends: public_art/paper
model:
  modalities: visual
  visual: frames
  behaviour: false
