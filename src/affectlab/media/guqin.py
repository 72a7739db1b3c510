"""Six features of guqin music, window by window, from a table with one row for each note."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.errors import UnreadableError, some
from affectlab.media.tables import number

COLUMNS = ("time", "pitch", "glissando", "compound", "timbre")
FEATURES = ("modulation", "leaps", "tempo", "glissando", "compound", "timbre")
LEAP = 7  # semitones
MAX_WINDOWS = 10_000

TONES = ("open", "stopped", "harmonic")
_TONES = dict(zip((*TONES, "san", "an", "fan", "散", "按", "泛", "散音", "按音", "泛音"), TONES * 4, strict=True))
_MARKS = dict.fromkeys(("1", "true", "yes", "y", "x"), True) | dict.fromkeys(("", "0", "false", "no", "n"), False)
PITCH_CLASSES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_NOTE = re.compile(r"([a-g])([#♯]|[b♭])?(-?\d)")
PENTATONIC = {"gong": 0, "shang": 2, "jue": 4, "zhi": 7, "yu": 9}  # each mode's tonic, in semitones above gong
_SCALES = np.array([np.isin((np.arange(12) - gong) % 12, list(PENTATONIC.values())) for gong in range(12)], float)


@dataclass(frozen=True, eq=False)
class Events:
    time: NDArray[np.float64]
    pitch: NDArray[np.float64]
    glissando: NDArray[np.float64]
    compound: NDArray[np.float64]
    timbre: NDArray[np.float64]  # places in `TONES`


def events(rows: Sequence[Mapping[str, str]]) -> Events:
    """In order of time."""
    if len(rows) < 2:
        raise UnreadableError("it has fewer than two notes. Add one row for each note")
    if absent := [name for name in COLUMNS if name not in rows[0]]:
        raise UnreadableError(f"it has no column {some(absent)}. It needs {some(COLUMNS)}")
    kinds: dict[str, tuple[Any, str]] = {
        "time": (number, "seconds"),
        "pitch": (_pitch, "a MIDI number from 0 to 127, or a name such as F#3"),
        "glissando": (_mark, "1 or 0"),
        "compound": (_mark, "1 or 0"),
        "timbre": (lambda cell: TONES.index(_TONES[cell]) if cell in _TONES else None, "open, stopped or harmonic"),
    }
    table = np.empty((len(rows), len(kinds)))
    for at, row in enumerate(rows):
        for place, (name, (parse, expected)) in enumerate(kinds.items()):
            if (value := parse(unicodedata.normalize("NFKC", row[name]).casefold())) is None:
                raise UnreadableError(f"it gives note {at + 1} the {name} `{row[name]}`. Write {expected}")
            table[at, place] = value
    if not np.ptp(table[:, 0]):
        raise UnreadableError("it has every note at one time. Give each note's start, in seconds")
    return Events(*table[np.argsort(table[:, 0], kind="stable")].T)


def windows(notes: Events, seconds: float) -> list[dict[str, Any]]:
    """From the first note. The last takes in what is left over, and one with no notes has only a tempo."""
    beginnings = np.unique(notes.time)
    length = beginnings[-1] - beginnings[0] + np.median(np.diff(beginnings))  # the last note lasts as most do
    if (count := max(round(length / seconds), 1)) > MAX_WINDOWS:
        raise UnreadableError(f"it makes more than {MAX_WINDOWS:,} windows of {seconds:g} s. Check its times")
    edges = np.append(notes.time[0] + seconds * np.arange(count), notes.time[0] + length).tolist()
    firsts, home = np.searchsorted(notes.time, np.array(edges) - 1e-9), _gong(notes.pitch, 0)
    leaps, found = np.abs(np.diff(notes.pitch)) >= LEAP, []
    for start, end, first, last in zip(edges, edges[1:], firsts, firsts[1:], strict=False):
        window = {"start": start, "end": end, "notes": int(last - first), "mode": None, "tones": None}
        window |= dict.fromkeys(FEATURES) | {"tempo": (last - first).item() / (end - start)}
        if last > first:
            gong, arriving = _gong(notes.pitch[first:last], home), leaps[max(first - 1, 0) : last - 1]
            tones = np.bincount(notes.timbre[first:last].astype(int), minlength=len(TONES)) / (last - first)
            window |= {
                "mode": _mode(notes.pitch[first:last], gong),
                "tones": dict(zip(TONES, tones.tolist(), strict=True)),
                "modulation": _fifths(gong, home).item() / 6,
                "leaps": arriving.mean().item() if len(arriving) else None,
                "glissando": notes.glissando[first:last].mean().item(),
                "compound": notes.compound[first:last].mean().item(),
                "timbre": (1 - np.square(tones).sum()).item() * len(TONES) / (len(TONES) - 1),
            }
        found.append(window)
    return found


def curves(found: Sequence[Mapping[str, Any]]) -> dict[str, NDArray[np.float64]]:
    """Each feature from 0 to 1, and NaN where it has no value. Tempo is a share of the fastest window's."""
    values = {name: np.array([window[name] for window in found], float) for name in FEATURES}
    return values | {"tempo": values["tempo"] / values["tempo"].max()}


def _pitch(cell: str) -> float | None:
    if name := _NOTE.fullmatch(cell):
        accidental = 0 if not name[2] else 1 if name[2] in "#♯" else -1
        return PITCH_CLASSES.index(name[1].upper()) + accidental + 12 * (int(name[3]) + 1)
    value = number(cell)
    return value if value is not None and 0 <= value <= 127 else None


def _mark(cell: str) -> bool | None:
    return _MARKS.get(cell if (value := number(cell)) is None else f"{value:g}")


def _counts(pitches: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.bincount(pitches.round().astype(int) % 12, minlength=12)


def _fifths(gong: Any, home: int) -> NDArray[np.int64]:
    """Steps round the circle of fifths, from 0 to 6."""
    steps = 7 * (np.asarray(gong) - home) % 12
    return np.asarray(np.minimum(steps, 12 - steps))


def _gong(pitches: NDArray[np.float64], home: int) -> int:
    """The root of the pentatonic scale that holds most of the notes; of several, the nearest to `home`."""
    return int(np.argmax(12 * (_SCALES @ _counts(pitches)) - _fifths(np.arange(12), home)))


def _mode(pitches: NDArray[np.float64], gong: int) -> str:
    """Its tonic is the commonest note of the scale, such as `D shang`."""
    name = max(PENTATONIC, key=lambda name: _counts(pitches)[(gong + PENTATONIC[name]) % 12])
    return f"{PITCH_CLASSES[(gong + PENTATONIC[name]) % 12]} {name}"
