"""NeuroVision: emotion from a face and the EEG of the same second."""
