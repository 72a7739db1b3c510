description: "AVA: a picture's mean aesthetic vote, with the epoch chosen by PCC"
extends: public_art/paper
data:
  task: regression
train:
  monitor: pcc
