"""Times our features of sound beside librosa's MFCC and YIN, on one core, and checks that the two agree.

    python benchmarks/audio_features.py FOLDER      # of sound files; needs `pip install -e ".[bench]"`

Both sides get the same decoded 16 kHz samples, frames, bands and pitch range. Ours also computes the 25 prosodic
features and the statistics of every segment, which librosa's side does not.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import librosa
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from affectlab.media import Upload, acoustics, speech
from affectlab.media.audio import HIGHEST, RATE, STEP, SUFFIXES, WINDOW, read_sound

ROUNDS, SEGMENTS, LONG_SECONDS = 7, 16, 60
SAME_PITCH = 0.5  # semitones


def their_mfcc(values):
    bands = {"n_mels": acoustics.MELS, "fmax": HIGHEST, "htk": True, "mel_norm": None}
    return librosa.feature.mfcc(
        y=values, sr=RATE, n_mfcc=acoustics.MFCCS, n_fft=WINDOW, hop_length=STEP, center=False, **bands
    )


def their_pitch(values, frame=acoustics.PITCH_WINDOW * acoustics.THINNING):
    limits = {"fmin": acoustics.LOWEST_PITCH, "fmax": acoustics.HIGHEST_PITCH}
    return librosa.yin(values, sr=RATE, frame_length=frame, hop_length=STEP, **limits)


SIDES = {
    "librosa, its default YIN frame": lambda values: (their_mfcc(values), their_pitch(values, 2048)),
    "librosa, our YIN frame": lambda values: (their_mfcc(values), their_pitch(values)),
    "ours": lambda values: speech.described(speech.at_one_level(speech.trimmed(values)), SEGMENTS),
}


def timed(sounds):
    """By side, CPU milliseconds for a minute of sound. The sides take turns, after a round that is not counted."""
    minutes, rounds = sum(map(len, sounds)) / RATE / 60, {name: [] for name in SIDES}
    for _ in range(ROUNDS + 1):
        for name, extract in SIDES.items():
            began = time.process_time()
            for values in sounds:
                extract(values)
            rounds[name].append(1000 * (time.process_time() - began) / minutes)
    return {name: median(its[1:]) for name, its in rounds.items()}


def agreement(sounds):
    """The median correlation of a coefficient over a clip, and the share of our voiced frames with librosa's pitch."""
    correlations, semitones = [], []
    for values in sounds:
        correlations += [
            np.corrcoef(*pair)[0, 1] for pair in zip(acoustics.mfcc(values), their_mfcc(values), strict=True)
        ]
        ours = acoustics.pitch(values)
        theirs = their_pitch(values[WINDOW // 2 :])[: len(ours)]  # its frames are centred on the first sample
        semitones += (12 * np.log2(ours / theirs))[np.isfinite(ours)].tolist()
    return np.nanmedian(correlations), np.mean(np.abs(semitones) < SAME_PITCH)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    files = sorted(file for file in parser.parse_args().folder.rglob("*") if file.suffix.lower() in SUFFIXES)
    if not files:
        parser.error("the folder holds no sound files")
    clips = [read_sound(Upload(file.read_bytes()), RATE) for file in files]
    joined = np.concatenate(clips)
    long = np.array_split(joined, max(len(joined) // (LONG_SECONDS * RATE), 1))
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for sounds in (clips, long):
            times = timed(sounds)
            print(f"{len(sounds)} clips of {len(joined) / len(sounds) / RATE:.1f} s, in CPU ms for a minute of sound")
            for name, ms in times.items():
                print(f"  {name:32}{ms:7.1f}{ms / times['ours']:7.2f}x")
        print("MFCCs correlate at {:.4f}, and {:.1%} of voiced frames have the same pitch".format(*agreement(clips)))


if __name__ == "__main__":
    main()
