description: "Kinetics: the video, with its own sound as the context"
extends: public_art/paper
data:
  context: sound
