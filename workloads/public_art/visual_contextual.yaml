description: "Input subset: visual + contextual"
extends: public_art/paper
model:
  modalities: [visual, contextual]
