"""Audio-visual association: speech, music, MIDI and video in one emotion space."""
