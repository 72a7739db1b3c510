"""EEG, GSR and PPG, from the files that devices write to filtered windows in one unit and rate."""
