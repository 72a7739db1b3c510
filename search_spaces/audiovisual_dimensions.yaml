description: The audio-visual paper's Fig. 2, which is accuracy by the number of dimensions that the sound is reduced to.
prune: false
parameters:
  model.dimensions: {grid: [10, 25, 50, 100, 150, 200, 250, 300, 400]}
