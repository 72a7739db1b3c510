description: "Baseline: ResNet-50 on the face"
extends: neurovision/paper
model:
  variant: backbone
