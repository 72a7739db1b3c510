description: "The paper's protocol: random seconds, so every subject and recording is on both sides"
extends: neurovision/paper
data:
  split: random
  test_fraction: 0.3
