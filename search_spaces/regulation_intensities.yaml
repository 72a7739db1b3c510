description: One regulation intensity for each emotion in the emotion set. The encoders train once, before any trial.
prune: false
parameters:
  model.intensity.*: {uniform: [0, 1]}
