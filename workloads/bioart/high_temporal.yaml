description: "Table 4: more weight on smoothness"
extends: bioart/paper
loss: {temporal: 0.2}
