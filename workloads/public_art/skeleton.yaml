description: "Skeletons alone, at laptop size"
extends: public_art/quick
model:
  modalities: behavioural
