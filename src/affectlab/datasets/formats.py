"""The dataset formats, by name. Each is a module beside this one with `find(path)` and `read(found, config)`."""

FORMATS = {
    "manifest": "A CSV, TSV, xlsx, Parquet or JSON Lines table with one row for each recording",
    "folders": "Images, videos, sound or MIDI in a folder for each class, with or without train, val and test above",
    "cifar": "CIFAR-10 and CIFAR-100: Python, binary or Parquet, packed or unpacked",
    "emoset": "EmoSet-118K with its official split",
    "emod": "EMOd: the strongest of ten emotions, or any of its ratings",
    "abstract": "Abstract paintings: the emotion with the most votes",
    "deap": "DEAP: preprocessed for Python or MATLAB, or the original BDF files",
    "artemis": "ArtEmis: each painting's commonest emotion, or its valence",
    "ntu": "NTU RGB+D 60 and 120: any of RGB, depth and skeletons, split by xsub, xview or xset",
    "kinetics": "Kinetics-400, -600 and -700, whole or in part",
    "ava": "AVA: each photograph's mean aesthetic score",
    "savee": "SAVEE: sound, video or both, grouped by speaker",
    "rml": "RML: videos with sound, grouped by speaker",
    "ravdess": "RAVDESS: speech and song as sound, video or both, grouped by actor",
    "emopia": "EMOPIA: piano MIDI in four quadrants, with its official split",
}
BENCHMARKS = tuple(name for name in FORMATS if name not in ("manifest", "folders"))
