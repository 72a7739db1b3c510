description: "The signals alone, at laptop size. It needs no images"
extends: bioart/quick
model:
  variant: physiology
  hidden: 32
