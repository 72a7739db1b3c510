"""A recording's channels as its file has them, whatever the format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Channel:
    name: str
    kind: str  # "eeg", "gsr", "ppg" or "other"; "" where the file does not name its columns
    unit: str = ""  # as the file states it, if it does


@dataclass(frozen=True)
class Stretch:
    """Samples `first` to `stop`, recorded without a gap from `time` seconds into the file."""

    first: int
    stop: int
    time: float


@dataclass(frozen=True)
class Event:
    onset: float
    duration: float
    name: str


def trigger_onsets(codes: NDArray[Any]) -> NDArray[np.intp]:
    """The samples at which a marker channel takes a new value other than 0."""
    return np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))


@dataclass(frozen=True, eq=False)
class Signal:
    channels: tuple[Channel, ...]
    sfreq: float | None  # None where neither the file nor its timestamps tell
    stretches: tuple[Stretch, ...]
    read: Callable[[Sequence[int], int, int], NDArray[np.float64]]  # channels, first, stop -> (channels, times)
    events: Callable[[], list[Event]] = list

    @staticmethod
    def of(
        values: NDArray[Any], channels: Sequence[Channel], sfreq: float | None, stretches: Sequence[Stretch] = ()
    ) -> "Signal":
        """`values` is (channels, times)."""
        whole = tuple(stretches) or (Stretch(0, values.shape[1], 0.0),)
        return Signal(tuple(channels), sfreq, whole, lambda picks, a, b: values[list(picks), a:b].astype(np.float64))

    def seconds(self, sfreq: float) -> float:
        last = self.stretches[-1]
        return last.time + (last.stop - last.first) / sfreq
