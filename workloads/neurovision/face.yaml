description: "The paper's face branch alone: ResNet-50 and the transformer"
extends: neurovision/paper
model:
  variant: face
