description: "Table 1: a transformer over regions and moments"
extends: bioart/paper
model:
  variant: transformer
  channel_attention: false
