description: "MIDI played on a plain string sound, and heard as prosody and MFCCs"
extends: audiovisual/midi
data:
  midi: sound
  levelled: false
