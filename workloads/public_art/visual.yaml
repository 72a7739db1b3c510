description: "Input subset: visual"
extends: public_art/paper
model:
  modalities: [visual]
