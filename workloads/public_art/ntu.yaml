description: "NTU RGB+D: whichever of RGB, depth and skeletons were downloaded, on the cross-subject benchmark"
extends: public_art/paper
data:
  benchmark: xsub
