description: "Table 2, variant C: cross-entropy alone"
extends: bioart/paper
loss: {align: 0, temporal: 0, entropy: 0}
