title: Audio-visual association
description: Prosody, MFCCs and video on acted emotion, the number of dimensions, and music by its length
paper: doi 10.2478/amns-2025-0279
paper_protocol: six emotions; 480 clips to train and 240 to test on RML, and 240 and 120 on SAVEE; no speakers are said to be held out
seeds: 5
quick: {train.epochs: 8}

datasets:
  rml: {title: RML, format: rml}
  savee: {title: SAVEE, format: savee, data.split: loso, data.label_map: {neutral: null}}
  midi: {title: A set of MIDI pieces, format: emopia, synthetic: {data.inputs: []}}

tables:
  table2:
    title: "Table 2: the audio features"
    metrics: [uar, accuracy]
    against: Both
    conditions: &corpora
      RML, held-out speakers: {dataset: rml}
      SAVEE, held-out speakers: {dataset: savee}
      RML: &rml {dataset: rml, data.split: random, data.test_fraction: 0.333}
      SAVEE: &savee {<<: *rml, dataset: savee}
    rows:
      Prosody: {recipe: audiovisual/prosody, paper: {RML: 0.5174, SAVEE: 0.6217}}
      MFCCs: {recipe: audiovisual/mfcc, paper: {RML: 0.5826, SAVEE: 0.6395}}
      Both: {recipe: audiovisual/audio, paper: {RML: 0.5996, SAVEE: 0.6607}}
    notes: &uar UAR is the paper's mean of the class rates. The blocks named only RML and SAVEE are a random third of the clips.

  table2_classes:
    title: "Table 2: each emotion's rate"
    show: classes
    metrics: recall
    conditions: &random {RML: *rml, SAVEE: *savee}
    rows:
      Prosody:
        recipe: audiovisual/prosody
        paper:
          RML: {happy: 0.5037, angry: 0.5127, disgust: 0.5463, sad: 0.5014, surprised: 0.5021, fearful: 0.5384}
          SAVEE: {happy: 0.6028, angry: 0.6094, disgust: 0.6235, sad: 0.6432, surprised: 0.6258, fearful: 0.6254}
      MFCCs:
        recipe: audiovisual/mfcc
        paper:
          RML: {happy: 0.5596, angry: 0.5678, disgust: 0.6028, sad: 0.5784, surprised: 0.5842, fearful: 0.6028}
          SAVEE: {happy: 0.6175, angry: 0.6175, disgust: 0.6538, sad: 0.6594, surprised: 0.6537, fearful: 0.6348}
      Both:
        recipe: audiovisual/audio
        paper:
          RML: {happy: 0.5803, angry: 0.5842, disgust: 0.608, sad: 0.6134, surprised: 0.6024, fearful: 0.6094}
          SAVEE: {happy: 0.6523, angry: 0.6345, disgust: 0.6628, sad: 0.6738, surprised: 0.673, fearful: 0.6678}
    notes: &counts None of the paper's rates is a possible count out of 40 or 20 test clips, so they may be means of several runs.

  table3:
    title: "Table 3: audio, video and both"
    metrics: [uar, accuracy]
    against: Both
    conditions: *corpora
    rows:
      Audio: {recipe: audiovisual/audio, paper: {RML: 0.6012, SAVEE: 0.6566}}
      Video: {recipe: audiovisual/video, paper: {RML: 0.7537, SAVEE: 0.8463}}
      Both: {recipe: audiovisual/audio_video, paper: {RML: 0.7900, SAVEE: 0.8807}}
    notes: [*uar, The paper's audio rows differ between its Tables 2 and 3.]

  table3_classes:
    title: "Table 3: each emotion's rate"
    show: classes
    metrics: recall
    conditions: *random
    rows:
      Audio:
        recipe: audiovisual/audio
        paper:
          RML: {happy: 0.5824, angry: 0.5845, disgust: 0.612, sad: 0.6128, surprised: 0.6028, fearful: 0.6128}
          SAVEE: {happy: 0.6422, angry: 0.6358, disgust: 0.6587, sad: 0.6723, surprised: 0.6729, fearful: 0.6574}
      Video:
        recipe: audiovisual/video
        paper:
          RML: {happy: 0.752, angry: 0.7624, disgust: 0.7425, sad: 0.7489, surprised: 0.7802, fearful: 0.736}
          SAVEE: {happy: 0.8347, angry: 0.8527, disgust: 0.8677, sad: 0.8536, surprised: 0.8267, fearful: 0.8422}
      Both:
        recipe: audiovisual/audio_video
        paper:
          RML: {happy: 0.7821, angry: 0.8025, disgust: 0.8028, sad: 0.8127, surprised: 0.7885, fearful: 0.7514}
          SAVEE: {happy: 0.8736, angry: 0.8752, disgust: 0.8839, sad: 0.8757, surprised: 0.9028, fearful: 0.8728}
    notes: *counts

  dimensions:
    title: "The numbers of Fig. 2: how many dimensions PCA keeps"
    metrics: [uar, val.uar]
    conditions:
      RML, prosody: {<<: *rml, model.features: prosody}
      RML, MFCCs: {<<: *rml, model.features: mfcc}
      SAVEE, prosody: {<<: *savee, model.features: prosody}
      SAVEE, MFCCs: {<<: *savee, model.features: mfcc}
    rows:
      25: {recipe: audiovisual/audio, model.dimensions: 25}
      50: {recipe: audiovisual/audio, model.dimensions: 50}
      100: {recipe: audiovisual/audio, model.dimensions: 100}
      200:
        recipe: audiovisual/audio
        paper: {"RML, prosody": 0.5662, "RML, MFCCs": 0.6102, "SAVEE, prosody": 0.685, "SAVEE, MFCCs": 0.7128}
      400: {recipe: audiovisual/audio, model.dimensions: 400}
    notes:
      - The paper lists its four peaks without naming their curves; this order is our reading.
      - PCA finds fewer dimensions than there are training clips. Choose among the rows on validation.

  music:
    title: "The numbers of Fig. 3: emotion in MIDI music"
    dataset: midi
    metrics: [accuracy, uar]
    paper_protocol: 500 unnamed MIDI files, 324 to train and 176 to test
    rows:
      Pieces of every length: audiovisual/midi
      Pieces of 60 s: {paper: 0.87}
      Pieces of over 240 s: {paper: 0.80}

figures:
  fig2: {title: "Fig. 2: the rate against the dimensions", table: dimensions, show: line, axis: dimensions}
  fig3: {title: "Fig. 3: accuracy by the length of the piece", table: music, show: lengths, draw: "lengths:draw_lengths"}

not_reproduced:
  Guqin features (Fig. 4): The paper gives no data, classifier or score. `affectlab guqin` draws the curves of a piece of yours.
  The association of video and music: The paper never evaluates it. `affectlab match` uses it.
  Table 1 and Fig. 1: They hold no results.
