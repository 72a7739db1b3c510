description: "Input subset: visual + behavioural"
extends: public_art/paper
model:
  modalities: [visual, behavioural]
