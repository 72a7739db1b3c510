title: The standard baselines
description: What the baselines score on your EEG or speech, and what a random split would add to that
recipes:
  Linear on band power: baselines/band_power
  EEGNet: baselines/eegnet
  Linear on MFCCs: baselines/mfcc
leakage: true
tune: false
quick: {train.epochs: 10}
