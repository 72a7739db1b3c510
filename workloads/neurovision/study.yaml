title: NeuroVision
description: The model, its inputs and its fusions, on held-out subjects and under the paper's random split
paper: Computers, Materials & Continua 88(2), 2026, doi 10.32604/cmc.2026.077569
paper_protocol: LUMED-2; a random 30% of the seconds, with the same 13 subjects on both sides; no validation set; one run
seeds: 5
quick: {train.epochs: 8}

datasets:
  lumed: {title: LUMED-2}

tables:
  models:
    title: Each input alone, and both
    metrics: &five [accuracy, precision, uar, macro_f1, mcc]
    against: NeuroVision
    rows:
      ResNet-50: neurovision/resnet50
      ViT: {recipe: neurovision/vit, quick: {model.backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k}}
      EEG-MLP: neurovision/eeg_mlp
      NeuroVision: neurovision/paper
    notes: No score of one input alone is known from the paper.

  table2:
    title: "Table 2: what is done to the EEG"
    metrics: [accuracy, macro_f1]
    against: C1, each second's mean
    rows:
      C1, each second's mean: {recipe: neurovision/paper, quick: &mean {data.eeg_features: mean}}
      C2, band-passed first: {recipe: neurovision/bandpass, quick: *mean}
      C3, ICA first: {recipe: neurovision/ica, quick: *mean}
      Band power, beyond the paper: neurovision/band_power
    notes:
      - The paper's values are not known here.
      - The mean of a band-passed signal is next to nothing, so C2 is bound to lose. Band power is the fair test of the bands.

  table4:
    title: "Table 4: the fusions"
    metrics: [accuracy, macro_f1]
    against: Concatenation
    rows:
      Early: neurovision/early_fusion
      Decision: neurovision/decision_fusion
      Attention: neurovision/attention_fusion
      Concatenation: neurovision/paper
    notes: The paper names early and decision fusion. Attention as its third is our reading, and its values are not known here.

  table6:
    title: "Table 6: test scores"
    metrics: *five
    conditions: &protocols
      Held-out subjects:
      Random seconds: {data.split: random, data.test_fraction: 0.3}
    rows:
      NeuroVision: {recipe: neurovision/paper, paper: {Random seconds: [0.9690, 0.9634, 0.9638, 0.9635, 0.9460]}}
    notes: UAR is the paper's recall. The majority class is 0.565 of the paper's samples.

  table6_training:
    title: "Table 6: training scores"
    metrics: [train.accuracy, train.precision, train.uar, train.macro_f1, train.mcc]
    paper_protocol: all 5,580 samples of LUMED-2, its test samples among them
    conditions: *protocols
    rows:
      NeuroVision: {recipe: neurovision/paper, paper: {Random seconds: [0.9717, 0.9687, 0.9671, 0.9677, 0.9514]}}

  table7:
    title: "Table 7: against earlier work"
    metrics: accuracy
    paper_protocol: each quoted work has its own data and split; NeuroVision's is a random 30% of the seconds of LUMED-2
    conditions: *protocols
    rows:
      Cimtay et al.: {paper: {Random seconds: 0.742}}
      Lu et al.: {paper: {Random seconds: 0.8232}}
      Tan et al.: {paper: {Random seconds: 0.8333}}
      Wang et al.: {paper: {Random seconds: 0.8970}}
      Nimishan et al.: {paper: {Random seconds: 0.9095}}
      Li et al.: {paper: {Random seconds: 0.8945}}
      NeuroVision: {recipe: neurovision/paper, paper: {Random seconds: 0.9690}}

  leakage:
    title: "Beyond the paper: what its random split buys"
    show: leakage
    rows:
      EEG-MLP: neurovision/eeg_mlp
      NeuroVision: neurovision/paper

figures:
  fig2: {title: "Fig. 2: samples in each class", table: table6, show: class_counts}
  fig5: {title: "Fig. 5: test scores", table: table6, metrics: *five}
  fig5_training:
    title: "Fig. 5: training scores"
    table: table6_training
    metrics: [train.accuracy, train.precision, train.uar, train.macro_f1, train.mcc]
  fig6:
    title: "Fig. 6: loss and accuracy by epoch"
    table: table6
    show: curves
    metrics: [train_loss, loss, accuracy]
    notes: The paper follows its test set through training. These follow validation, as test is scored once.
  fig7: {title: "Fig. 7: confusion on test", table: table6, show: confusion}
  fig7_training: {title: "Fig. 7: confusion on training rows", table: table6_training, show: confusion, side: train}
  fig8: {title: "Fig. 8: against earlier work", table: table7, conditions: Random seconds}
  gap: {title: Held-out subjects against a random split, table: leakage}

not_reproduced:
  Sample frames (Fig. 3): A report shows no participant's face. `affectlab explain` shows one as the model gets it.
  Training accuracy by epoch (Fig. 6): Training records its loss. The kept epoch's training scores are in Table 6.
  Tables 1, 3 and 5, and Figs. 1 and 4: They describe the method, and hold no results.
