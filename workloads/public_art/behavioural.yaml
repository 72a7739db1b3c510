description: "Input subset: behavioural"
extends: public_art/paper
model:
  modalities: [behavioural]
