description: "Input subset: behavioural + contextual"
extends: public_art/paper
model:
  modalities: [behavioural, contextual]
