description: Linear on MFCCs
baseline_for: audio
extends: baselines/band_power
model:
  baseline: mfcc
