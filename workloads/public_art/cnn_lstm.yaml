description: "Baseline, and the second rung: an LSTM over the frames"
extends: public_art/cnn
model:
  visual: frames_lstm
