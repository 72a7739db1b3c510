description: "Input subset: contextual"
extends: public_art/paper
model:
  modalities: [contextual]
