description: "Input subset: visual + behavioural + contextual"
extends: public_art/paper
model:
  modalities: [visual, behavioural, contextual]
