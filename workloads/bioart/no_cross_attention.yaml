description: "Table 2, variant B: concatenation in place of attention"
extends: bioart/paper
model:
  variant: concat
