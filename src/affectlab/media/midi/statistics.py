"""What a stretch of notes is like: its pace, dynamics, register and harmony, in any key."""

import numpy as np
from numpy.typing import NDArray

from affectlab.media.midi.notes import Notes

CHORD = 0.04  # seconds within which notes count as struck together
SHORTEST, LONGEST = 0.02, 4.0  # seconds that a note or a gap counts for
HARMONY = 0.5  # seconds within which notes are heard as one harmony
NEIGHBOURS = 6  # later notes that each one is compared with
LEAP = 7  # semitones
# How well each degree fits a major and a minor key, as Krumhansl and Kessler's listeners rated it (1982).
MAJOR = (6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88)
MINOR = (6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17)
TRIADS = {"major": (0, 4, 7), "minor": (0, 3, 7), "diminished": (0, 3, 6)}

_SPREAD = ("velocity", "log length", "log gap", "pitch", "melody", "bass", "melodic step")
NAMES = (
    "log notes a second",
    "log chords a second",
    "log keys down",
    "share pedalled",
    "share of drums",
    *(f"{name} {statistic}" for name in _SPREAD for statistic in ("mean", "sd")),
    "share of leaps",
    "share of rises",
    "fit to major",
    "fit to minor",
    "major over minor",
    *(f"share of {name} triads" for name in TRIADS),
    *(f"interval class {number}" for number in range(7)),
    *(f"degree {number}" for number in range(12)),
)

Numbers = NDArray[np.float64]


def _in_every_key(shape: Numbers) -> Numbers:
    """(12 tonics, 12 pitch classes), each of mean 0 and length 1."""
    centred = shape - shape.mean()
    return np.array([np.roll(centred / np.linalg.norm(centred), tonic) for tonic in range(12)])


_KEYS = np.array([_in_every_key(np.array(mode)) for mode in (MAJOR, MINOR)])
_TRIADS = np.array([_in_every_key(np.isin(range(12), triad).astype(float)) for triad in TRIADS.values()])


def described(notes: Notes, start: float, end: float, segments: int) -> NDArray[np.float32]:
    """(1 + segments, features): the whole stretch, then each segment. Degrees count from the whole's tonic."""
    whole = notes.between(start, end)
    tonic = int((_KEYS @ _pitch_classes(whole[~whole.drum])).argmax() % 12)
    edges = np.linspace(start, end, segments + 1)
    rows = [_row(whole, end - start, tonic)]
    rows += [_row(whole.between(*edges[at : at + 2]), edges[1] - edges[0], tonic) for at in range(segments)]
    table = np.array(rows, np.float32)
    # A rest has no pitch or loudness of its own, so it is given the whole stretch's.
    return np.nan_to_num(np.where(np.isnan(table), table[0], table))


def _row(notes: Notes, seconds: float, tonic: int) -> Numbers:
    tuned, lengths = notes[~notes.drum], _lengths(notes)
    onsets, chords = notes.start[_chords(notes)], _chords(tuned)
    melody, bass = (extreme.reduceat(tuned.pitch, chords) for extreme in (np.maximum, np.minimum))
    steps, gaps = np.diff(melody), np.diff(onsets).clip(SHORTEST, LONGEST)
    spread = (notes.velocity, np.log(lengths), np.log(gaps), tuned.pitch, melody, bass, np.abs(steps))
    classes = _pitch_classes(tuned)
    major, minor = (_KEYS @ classes).max(1) / max(np.linalg.norm(classes - classes.mean()), 1e-9)
    return np.array(
        [
            *np.log1p(np.array([len(notes), len(onsets), lengths.sum()]) / seconds),
            _mean(notes.damped > notes.end),
            _mean(notes.drum),
            *(value for its in spread for value in ((its.mean(), its.std()) if len(its) else (np.nan, np.nan))),
            _mean(np.abs(steps) >= LEAP),
            _mean(steps > 0),
            major,
            minor,
            major - minor,
            *_triads(tuned),
            *_intervals(tuned),
            *np.roll(classes, -tonic),
        ]
    )


def _mean(marked: NDArray[np.bool_]) -> float:
    return np.count_nonzero(marked) / len(marked) if len(marked) else np.nan


def _shares(counts: NDArray[np.number]) -> Numbers:
    return np.asarray(counts / (counts.sum() or 1), float)


def _lengths(notes: Notes) -> Numbers:
    return (notes.end - notes.start).clip(SHORTEST, LONGEST)


def _chords(notes: Notes) -> NDArray[np.intp]:
    """The first note of each."""
    return np.flatnonzero(np.diff(notes.start, prepend=-np.inf) > CHORD)


def _pitch_classes(notes: Notes) -> Numbers:
    return _shares(np.bincount(notes.pitch.astype(int) % 12, np.sqrt(_lengths(notes)), 12))


def _triads(notes: Notes) -> Numbers:
    """How often each kind of triad best fits a second's notes, of the seconds that have three pitch classes."""
    halves = ((notes.start - notes.start[:1]) / HARMONY).astype(int)
    heard = np.zeros((halves.max(initial=0) + 2, 12))
    np.add.at(heard, (halves, notes.pitch.astype(int) % 12), np.sqrt(_lengths(notes)))
    heard = heard[1:] + heard[:-1]
    fits = (_TRIADS @ heard[np.count_nonzero(heard, axis=1) >= 3].T).max(1)
    return _shares((fits >= fits.max(0) - 1e-9).sum(1))


def _intervals(notes: Notes) -> Numbers:
    """Between notes that are close in time, from unison to tritone."""
    counts = np.zeros(7)
    for ahead in range(1, min(NEIGHBOURS + 1, len(notes))):
        apart = (notes.pitch[ahead:] - notes.pitch[:-ahead]).astype(int) % 12
        counts += np.bincount(np.minimum(apart, 12 - apart), notes.start[ahead:] - notes.start[:-ahead] < HARMONY, 7)
    return _shares(counts)
