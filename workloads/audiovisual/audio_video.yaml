description: "Table 3: picture and sound, refusing data that lacks one"
extends: audiovisual/paper
model:
  sides: both
