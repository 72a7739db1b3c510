description: "Table 2, variant A"
extends: bioart/paper
model:
  channel_attention: false
