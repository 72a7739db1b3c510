description: The weights of BioArt-Net's three auxiliary losses, around the paper's 0.5, 0.1 and 0.01.
parameters:
  loss.align: {loguniform: [0.05, 1.0]}
  loss.temporal: {loguniform: [0.01, 0.5]}
  loss.entropy: {loguniform: [0.001, 0.1]}
