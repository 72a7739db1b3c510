description: "The face alone, at laptop size. It needs no signals"
extends: neurovision/quick
model:
  variant: face
