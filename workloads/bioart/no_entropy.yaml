description: "Table 4: no weight on the attention's entropy"
extends: bioart/paper
loss: {entropy: 0}
