description: "Table 1: BiGRUs on the signals alone"
extends: bioart/paper
model:
  variant: physiology
  channel_attention: false
