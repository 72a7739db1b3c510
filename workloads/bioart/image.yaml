description: "The artwork alone, at laptop size. It needs no signals"
extends: bioart/quick
model:
  variant: image
