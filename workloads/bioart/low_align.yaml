description: "Table 4: less weight on alignment"
extends: bioart/paper
loss: {align: 0.3}
