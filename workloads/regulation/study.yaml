title: Emotional Regulation
description: Five ways to regulate, with two backbones, four emotion sets and two benchmarks, beside three controls
paper: Landi, Rodrigues and Chinnici, arXiv:2606.13081
paper_protocol: CIFAR's own split, fine-tuned for 200 epochs; the best of many settings, with no seeds or tests
seeds: 5
quick: {data.limit: 6000, train.epochs: 8}

datasets:
  cifar10: {title: CIFAR-10}
  cifar100: {title: CIFAR-100}
  abstract: {title: Abstract, key: data.emotion_path, format: abstract}
  emod: {title: EMOd, key: data.emotion_path, format: emod}
  diffused_emod: {title: Diffused-EMOd, key: data.emotion_path}
  emoset: {title: EmoSet, key: data.emotion_path, format: emoset}

tables:
  table1:
    title: "Table I: accuracy, with EMOd as the emotion set"
    dataset: emod
    <<: &accuracy
      metrics: [accuracy, gain]
      against: Backbone
      conditions: &benchmarks
        ResNet, CIFAR-10: {dataset: cifar10}
        ResNet, CIFAR-100: {dataset: cifar100}
        ViT, CIFAR-10:
          dataset: cifar10
          <<: &vit
            model.backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
            quick: {model.backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k}
        ViT, CIFAR-100: {dataset: cifar100, <<: *vit}
      notes: >-
        Only the paper's best gain over each backbone is known here. Choose among the rows on validation, not by this table.
    rows:
      <<: &variants
        Backbone: regulation/backbone
        Influenced alone: regulation/influenced
        E-Reg, negative: {recipe: regulation/paper, model.variant: e_reg, model.regulate: [negative]}
        E-Reg, positive: {recipe: regulation/paper, model.variant: e_reg, model.regulate: [positive]}
        E-Reg, both: {recipe: regulation/paper, model.variant: e_reg, model.regulate: [positive, negative]}
        Learn-E-Reg: &learn {recipe: regulation/paper}
        Rand-Learn-E-Reg: &rand {recipe: regulation/paper, model.variant: rand_learn_e_reg}
        Full-Learn-E-Reg: &full {recipe: regulation/paper, model.variant: full_learn_e_reg}
        Full-Rand-Learn-E-Reg: &full_rand {recipe: regulation/paper, model.variant: full_rand_learn_e_reg}
      The better of Learn and Rand-Learn:
        paper:
          ResNet, CIFAR-10: {gain: +0.0127}
          ResNet, CIFAR-100: {gain: +0.032}
          ViT, CIFAR-10: {gain: +0.0032}
          ViT, CIFAR-100: {gain: +0.0095}
  table2:
    title: "Table II: learned intensities, with EMOd"
    dataset: emod
    <<: &intensities
      metrics: [accuracy, learned.intensity]
      conditions: *benchmarks
      rows: {Learn-E-Reg: *learn, Rand-Learn-E-Reg: *rand, Full-Learn-E-Reg: *full, Full-Rand-Learn-E-Reg: *full_rand}
      notes: At 1 an emotion hands the decision to the plain classifier. The paper's values are not known here.

  table3:
    title: "Table III: accuracy, with Diffused-EMOd as the emotion set"
    dataset: diffused_emod
    <<: *accuracy
    rows:
      <<: *variants
      Learn-E-Reg: {<<: *learn, paper: {"ResNet, CIFAR-100": {gain: +0.0314}}}
      Rand-Learn-E-Reg: {<<: *rand, paper: {"ViT, CIFAR-10": {gain: +0.0028}, "ViT, CIFAR-100": {gain: +0.0096}}}
      Full-Learn-E-Reg: {<<: *full, paper: {"ResNet, CIFAR-10": {gain: +0.0126}}}
  table4: {title: "Table IV: learned intensities, with Diffused-EMOd", dataset: diffused_emod, <<: *intensities}

  table5:
    title: "Table V: accuracy, with Abstract as the emotion set"
    dataset: abstract
    <<: *accuracy
    rows:
      <<: *variants
      Learn-E-Reg: {<<: *learn, paper: {"ResNet, CIFAR-10": {gain: +0.0137}}}
      Rand-Learn-E-Reg: {<<: *rand, paper: {"ViT, CIFAR-10": [0.9735, +0.0034], "ViT, CIFAR-100": [0.863, +0.0102]}}
      Full-Rand-Learn-E-Reg: {<<: *full_rand, paper: {"ResNet, CIFAR-100": {gain: +0.0323}}}
    notes:
      - Only the paper's best gain over each backbone is known here. Choose among the rows on validation, not by this table.
      - The paper names its gain of 0.0323 Full-Learn, but describes a random start.
  table6: {title: "Table VI: learned intensities, with Abstract", dataset: abstract, <<: *intensities}

  table7:
    title: "Table VII: accuracy, with EmoSet as the emotion set"
    dataset: emoset
    <<: *accuracy
    rows:
      <<: *variants
      Learn-E-Reg: {<<: *learn, paper: {"ViT, CIFAR-100": {gain: +0.0091}}}
      Rand-Learn-E-Reg:
        <<: *rand
        paper:
          ResNet, CIFAR-10: {gain: +0.0157}
          ResNet, CIFAR-100: {gain: +0.0283}
          ViT, CIFAR-10: {gain: +0.0030}
  table8: {title: "Table VIII: learned intensities, with EmoSet", dataset: emoset, <<: *intensities}

  table9:
    title: "Table IX: against earlier work"
    metrics: accuracy
    conditions:
      CIFAR-10: {dataset: cifar10}
      CIFAR-100: {dataset: cifar100}
    rows:
      AEmNN (Zare et al.): {paper: {CIFAR-10: 0.5476, CIFAR-100: 0.2753}}
      Rand-Learn-E-Reg, ViT, Abstract: {<<: [*rand, *vit], paper: {CIFAR-10: 0.9735, CIFAR-100: 0.863}}

  pretraining:
    title: The emotional encoder on its own emotion set
    metrics: [stage.emotion]
    paper_protocol: accuracy on the emotion set's validation part
    conditions:
      EMOd: {dataset: emod}
      Diffused-EMOd: {dataset: diffused_emod, paper_protocol: accuracy on the validation part of EMOd}
      Abstract: {dataset: abstract}
      EmoSet: {dataset: emoset}
    rows:
      ResNet: {recipe: regulation/influenced, paper: {EMOd: 0.6434, Diffused-EMOd: 0.5524, Abstract: 0.45, EmoSet: 0.7231}}
      ViT:
        recipe: regulation/influenced
        <<: *vit
        paper: {EMOd: 0.6503, Diffused-EMOd: 0.6084, Abstract: 0.4333, EmoSet: 0.7547}
    notes: >-
      The emotion stage is scored on the rows that chose its epoch, which flatters it. The accuracy beside it is the
      influenced classifier's, on the benchmark.

  controls:
    title: "Beyond the paper: regulation against its controls, with Abstract"
    metrics: accuracy
    against: Learn-E-Reg
    conditions: *benchmarks
    rows:
      Learn-E-Reg: *learn
      Backbone: regulation/backbone
      Two backbones, averaged: regulation/two_backbones
      Constant gate: regulation/constant_gate
      Shuffled emotions: regulation/shuffled_emotions
    notes: A gain that a control also has owes nothing to emotion.

figures:
  controls_figure: {title: Regulation against its controls, table: controls}

not_reproduced:
  The paper's figures: None of them was at hand, nor were the values in its tables. Its numbers here are from its text.
  Diffused-EMOd: Its generator and size are not known. Give a set of your own as datasets.diffused_emod.
