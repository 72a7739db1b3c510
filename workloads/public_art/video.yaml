description: "Video alone, at laptop size. It needs only a camera"
extends: public_art/quick
data:
  inputs: video
model:
  modalities: visual
