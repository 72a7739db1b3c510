description: The plain classifier with the paper's settings. It needs no emotion set
extends: regulation/paper
model:
  variant: backbone
