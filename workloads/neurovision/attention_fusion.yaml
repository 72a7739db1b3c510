description: "Table 4: the signals attend to the face's tokens"
extends: neurovision/paper
model:
  variant: attention
