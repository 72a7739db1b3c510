title: Public art
description: The model against four baselines on three benchmarks, its ablations, its readouts and its cost
paper: >-
  "Multimodal Deep Learning for Participatory Public Art Assessment: Integrating Computer Vision and Behavioral Analytics
  for Community Engagement"
paper_protocol: split 70/15/15 by subject or source; the mean of five seeds
seeds: 5
quick: {data.limit: 1000, data.frames: 8, train.epochs: 8}

datasets:
  # The synthetic videos are silent, so their context tells nothing.
  ntu: {title: NTU RGB+D, format: ntu, synthetic: {data.context: sound}}
  kinetics: {title: Kinetics-700, format: kinetics, data.context: sound, synthetic: {data.context: sound}}
  ava:
    title: AVA
    format: ava
    data.task: regression
    train.monitor: pcc
    synthetic: {data.task: regression, data.target: engagement, train.monitor: pcc}

tables:
  actions:
    title: "The numbers of Fig. 3: recognising actions"
    metrics: [accuracy, precision, uar, macro_f1]
    against: Proposed
    conditions: &timed
      NTU RGB+D: {dataset: ntu}
      Kinetics-700: {dataset: kinetics}
    rows:
      CNN: &cnn {recipe: public_art/cnn}
      CNN + LSTM: &lstm {recipe: public_art/cnn_lstm}
      ViT: &vit {recipe: public_art/vit, quick: {model.backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k}}
      Multimodal CNN-LSTM: &concat {recipe: public_art/multimodal_cnn_lstm}
      Proposed:
        recipe: public_art/paper
        paper: {NTU RGB+D: [0.920, 0.912, 0.903, 0.909], Kinetics-700: [0.890, 0.882, 0.872, 0.878]}
    notes: UAR is the paper's recall. Ours start from ImageNet unless model.checkpoint names Kinetics weights.

  table4:
    title: "Table 4: AVA's aesthetic score"
    dataset: ava
    metrics: [pcc, mse, mae]
    against: Proposed
    rows:
      CNN: {<<: *cnn, paper: [0.61, 0.48, 0.58]}
      CNN + LSTM: {<<: *lstm, paper: [0.68, 0.42, 0.52]}
      ViT: {<<: *vit, paper: [0.72, 0.38, 0.47]}
      Multimodal CNN-LSTM: {<<: *concat, paper: [0.78, 0.34, 0.41]}
      Proposed: {recipe: public_art/paper, paper: [0.87, 0.22, 0.32]}
    notes: The paper calls these values of its own illustrative. Do not take them as targets.

  table5:
    title: "Table 5: behaviour"
    metrics:
      - readout.engagement
      - readout.interaction_density
      - readout.emotional_impact
      - readout.attention_duration
      - readout.participation_index
    conditions: *timed
    rows:
      CNN: {paper: {NTU RGB+D: [0.62, 0.58, 0.60, 4.5], Kinetics-700: [0.64, 0.60, 0.62, 4.8]}}
      CNN + LSTM: {paper: {NTU RGB+D: [0.70, 0.66, 0.68, 5.6], Kinetics-700: [0.72, 0.68, 0.70, 5.9]}}
      ViT: {paper: {NTU RGB+D: [0.74, 0.70, 0.72, 6.1], Kinetics-700: [0.76, 0.72, 0.74, 6.3]}}
      Multimodal CNN-LSTM: {paper: {NTU RGB+D: [0.82, 0.78, 0.80, 7.2], Kinetics-700: [0.85, 0.80, 0.83, 7.5]}}
      Proposed:
        recipe: public_art/paper
        paper: {NTU RGB+D: [0.91, 0.87, 0.89, 8.6], Kinetics-700: [0.93, 0.89, 0.91, 8.9]}
    notes:
      - These are a model's outputs and not scores, so higher is not better. Neither benchmark has labels for them.
      - The baselines have no behaviour module, and so no such outputs. Attention duration is in seconds.

  table6:
    title: "Table 6: cost"
    metrics: [cost.latency_ms, cost.gflops, cost.parameters_m]
    paper_protocol: on an NVIDIA RTX GPU; the mean of five runs
    conditions: {<<: *timed, AVA: {dataset: ava}}
    rows:
      CNN: {<<: *cnn, paper: {NTU RGB+D: [18, 45, 25], Kinetics-700: [20, 48, 25], AVA: [17, 43, 25]}}
      CNN + LSTM: {<<: *lstm, paper: {NTU RGB+D: [25, 60, 35], Kinetics-700: [28, 65, 35], AVA: [24, 58, 35]}}
      ViT: {<<: *vit, paper: {NTU RGB+D: [30, 75, 50], Kinetics-700: [34, 82, 50], AVA: [29, 72, 50]}}
      Multimodal CNN-LSTM: {<<: *concat, paper: {NTU RGB+D: [35, 90, 60], Kinetics-700: [38, 98, 60], AVA: [33, 85, 60]}}
      Proposed:
        recipe: public_art/paper
        paper: {NTU RGB+D: [32, 85, 55], Kinetics-700: [35, 92, 55], AVA: [30, 80, 55]}

  supp2:
    title: "Supplementary Table 2: one component at a time"
    metrics: [accuracy, macro_f1]
    against: CNN
    conditions: *timed
    rows:
      CNN: *cnn
      + LSTM: *lstm
      + fusion: *concat
      + cross-attention: public_art/cross_attention
      + behaviour module: public_art/behaviour_module
    notes: &unknown The paper's values are not known here.

  supp3:
    title: "Supplementary Table 3: subsets of the inputs"
    metrics: [accuracy, macro_f1]
    against: Visual
    conditions: *timed
    rows:
      Visual: public_art/visual
      Behavioural: public_art/behavioural
      Contextual: public_art/contextual
      Visual, behavioural: public_art/visual_behavioural
      Visual, contextual: public_art/visual_contextual
      Behavioural, contextual: public_art/behavioural_contextual
      All three: public_art/visual_behavioural_contextual
    notes: [*unknown, "NTU has no context and Kinetics no skeletons, so only a dataset of your own can fill every row."]

figures:
  fig3: {title: "Fig. 3: recognising actions", table: actions, metrics: [accuracy, precision, uar, macro_f1]}
  fig4: {title: "Fig. 4: MSE by epoch", table: table4, show: curves, metrics: mse}
  fig5: {title: "Fig. 5: MAE by epoch", table: table4, show: curves, metrics: mae}
  fig6: {title: "Fig. 6: PCC by epoch", table: table4, show: curves, metrics: pcc}
  fig7:
    title: "In place of Fig. 7: what fusion adds to each input alone"
    table: supp3
  fig8:
    title: "Fig. 8 and Supplementary Fig. 4: the weight of each modality, and engagement through a clip"
    table: actions
    rows: Proposed
    show: explanations
  supp_fig1:
    title: "In place of Supplementary Figs. 1 and 2: the training loss, whose contrastive term aligns the modalities"
    table: actions
    rows: Proposed
    show: curves
    metrics: train_loss

not_reproduced:
  Fusion efficiency (Fig. 7): It has no definition. Supplementary Table 3 shows what fusion adds.
  Alignment loss (Supplementary Figs. 1 to 3): It has no definition. Our contrastive term is recorded only as part of the training loss.
  Scalability score (Table 6): The paper gives 0.88 to 0.91, and no definition.
  Modality weights on AVA (Supplementary Fig. 5): AVA has one modality, whose weight is 1.
  Interaction level and engagement band: The paper reports no values. `affectlab predict` gives each clip's band, and `explain` its level through time.
  MulT, MMTM, Video Swin and Perceiver IO (Supplementary Table 4): The paper only quotes them, and those values were not at hand.
  Tables 1 to 3, Supplementary Table 1, and Figs. 1 and 2: They describe the method, and hold no results.
