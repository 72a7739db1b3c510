description: "Table 4: the mean of two models that were trained apart"
extends: neurovision/paper
model:
  variant: decision
