description: "Table 3: the picture alone"
extends: audiovisual/paper
model:
  sides: picture
