title: BioArt-Net
description: The model against four baselines and three ablations, its loss weights, and where and when it looks
paper: Xinqiao Hu, "BioArt-Net"
paper_protocol: 520 private sessions, split 70/10/20 by subject; three classes; the mean of five runs
seed: 42
seeds: 5
quick: {train.epochs: 6}

datasets:
  viewings: {title: A study of viewers and artworks}
  deap: {title: DEAP, format: deap, synthetic: false}
  artemis: {title: ArtEmis, format: artemis, synthetic: false}

tables:
  table1:
    title: "Table 1: against the baselines"
    metrics: [accuracy, macro_f1, kappa, auc]
    against: BioArt-Net
    rows:
      VGG19, image: {recipe: bioart/vgg19, paper: [0.612, 0.584, 0.41, 0.661], quick: &small {model.backbone: resnet18.a1_in1k}}
      BiGRU, signals: {recipe: bioart/bigru, paper: [0.645, 0.609, 0.46, 0.678]}
      Late fusion: &late {recipe: bioart/late_fusion, paper: [0.667, 0.623, 0.49, 0.697], quick: *small}
      Transformer: {recipe: bioart/transformer, paper: [0.691, 0.648, 0.52, 0.728]}
      BioArt-Net: &full {recipe: bioart/paper, paper: [0.743, 0.693, 0.58, 0.781]}

  table2:
    title: "Table 2: ablations"
    metrics: [accuracy, macro_f1, kappa, auc]
    against: BioArt-Net
    rows:
      BioArt-Net: *full
      A, no channel attention: {recipe: bioart/no_channel_attention, paper: [0.704, 0.658, 0.52, 0.741]}
      B, no cross-attention: {recipe: bioart/no_cross_attention, paper: [0.681, 0.632, 0.49, 0.712]}
      C, no auxiliary losses: {recipe: bioart/no_auxiliary_losses, paper: [0.716, 0.667, 0.54, 0.752]}

  table3:
    title: "Table 3: each class"
    show: classes
    metrics: [precision, recall, f1]
    rows:
      BioArt-Net:
        recipe: bioart/paper
        paper: {positive: [0.748, 0.696, 0.721], neutral: [0.622, 0.664, 0.642], negative: [0.719, 0.684, 0.701]}
    notes:
      - The paper's accuracy of 0.743 is above all three of its recalls, which cannot be. Do not take these as targets.
      - Classes are matched by name, which data.label_map can change.

  table4:
    title: "Table 4: the weights of the alignment, temporal and entropy losses"
    metrics: [val.macro_f1, explain.entropy]
    against: 0.5, 0.1, 0.01
    rows:
      0.3, 0.1, 0.01: {recipe: bioart/low_align, paper: [0.682, 2.45]}
      0.5, 0.1, 0.01: {recipe: bioart/paper, paper: [0.693, 2.41]}
      0.5, 0.2, 0.01: {recipe: bioart/high_temporal, paper: [0.688, 2.51]}
      0.5, 0.1, 0: {recipe: bioart/no_entropy, paper: [0.684, 2.63]}
    notes: &regions Entropy is in nats, and grows with the number of regions, which is 49 at the paper's size.

  attention:
    title: "The numbers of Figs. 4 and 6: attention and peaks"
    metrics: [explain.entropy, explain.peaks, explain.first_peak_in_3_to_7_s, explain.first_peak_after_10_s, explain.iou]
    paper_protocol: 30 test samples of 30 s each, from its private data
    rows:
      BioArt-Net: {recipe: bioart/paper, paper: [2.41, 4.2, 0.767, 0.133, 0.64]}
    notes: [*regions, IoU needs a mask column.]

  trajectories:
    title: "The numbers of Fig. 5: the trajectory against GSR"
    metrics: [explain.gsr_lag_seconds, explain.gsr_correlation]
    paper_protocol: the lag of one sample and the correlation over 30, from its private data
    rows:
      BioArt-Net: {recipe: bioart/paper, paper: [0.32, 0.42]}
      B, no cross-attention: {recipe: bioart/no_cross_attention, paper: [0.67, 0.28]}
      A, no channel attention: {recipe: bioart/no_channel_attention, paper: [0.51, 0.33]}
    notes: GSR is an input, so these describe the models and do not validate them.

  abstract:
    title: "The abstract's model: a teacher and its student"
    metrics: [accuracy, macro_f1, cost.parameters_m, cost.latency_ms]
    paper_protocol: not stated; only its abstract has this model, with 48% fewer parameters in the student
    against: Teacher
    quick: {model.backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k}
    rows:
      Teacher: {recipe: bioart/abstract, model.student: null}
      Student: {recipe: bioart/abstract, paper: {accuracy: 0.87, macro_f1: 0.85, cost.latency_ms: 89}}

  deap:
    title: DEAP, with the signals alone
    dataset: deap
    metrics: [accuracy, macro_f1, kappa, auc]
    rows: {BioArt-Net's signal branch: bioart/deap}
    notes: &unreported The paper describes this dataset, but gives no result on it.

  artemis:
    title: ArtEmis, with the artwork alone
    dataset: artemis
    metrics: [accuracy, macro_f1, kappa, auc]
    rows: {BioArt-Net's image branch: bioart/artemis}
    notes: *unreported

figures:
  fig4: {title: "Fig. 4: attention and peaks over test samples", table: attention, show: explanations}
  fig5:
    title: "Fig. 5: the change of the trajectory, beside GSR"
    table: trajectories
    show: explanations
    draw: figures:draw_trajectories
    notes: These are means over test samples, so that no one's own signal is shown. `affectlab explain` draws one.
  fig6:
    title: "Fig. 6: where three models look"
    table: table1
    rows: [BioArt-Net, Transformer, Late fusion]
    show: explanations
    draw: figures:draw_saliency

not_reproduced:
  The paper's own scores: Its data is private, so ours can only be on other data.
  Signal-to-noise ratio (Fig. 5): The paper gives 3.78, and no definition.
  Rater agreement (Fig. 6): The 0.72 is between the paper's raters, whose masks are private.
  Integrity and redundancy (abstract): The paper gives 94% and 27% less, and no definitions. Its 32% fewer dimensions is a setting here.
  Figs. 1 to 3: They are diagrams.
