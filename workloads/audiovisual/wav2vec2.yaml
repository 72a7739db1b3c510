description: "The same with a frozen wav2vec 2.0"
extends: audiovisual/pretrained
model:
  speech_encoder: facebook/wav2vec2-base-960h
