description: "Table 4: the signals join every region before the transformer"
extends: neurovision/paper
model:
  variant: early
