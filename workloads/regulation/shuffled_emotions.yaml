description: "A control for the paper's model: an emotional encoder trained on shuffled labels"
extends: regulation/paper
model:
  control: shuffled_emotions
