description: "Beyond the paper: a frozen Whisper encoder for the audio branch, on whichever sides the data has"
extends: audiovisual/quick
model:
  speech_encoder: openai/whisper-base
train:
  epochs: 40
  lr: 1.0e-3
