description: The emotionally influenced classifier alone, with no regulation
extends: regulation/paper
model:
  variant: influenced
