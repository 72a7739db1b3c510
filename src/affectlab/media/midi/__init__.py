"""Standard MIDI files as notes, as statistics of those, and as sound."""

SUFFIXES = (".mid", ".midi", ".smf", ".kar", ".rmi")
