"""The table that splits and batches are drawn from: one row for each sample of a labelled recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.datasets.labels import Labelled
from affectlab.datasets.recordings import Recording
from affectlab.media import STILL
from affectlab.target import Target

Rows = NDArray[np.int64]
Texts = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Samples:
    target: Target
    labels: NDArray[Any]
    recording: Rows  # which recording each sample was cut from,
    window: Rows  # and which of that recording's windows it is
    ids: Texts
    recording_ids: Texts
    takes: Texts  # shared by rows that hold the same pixels or moments, such as two ratings of a picture
    groups: Texts
    stimuli: Texts
    splits: Texts  # as the dataset itself has them
    readouts: NDArray[np.float32]  # (samples, readouts), NaN where there is no label

    @staticmethod
    def of(labelled: Labelled, windows: Sequence[Sequence[int]] | None = None) -> "Samples":
        """`windows` are those that each recording decoded to; before that, one for each label."""
        recordings = labelled.dataset.recordings
        windows = windows or [one.trace.windows if one.trace else (0,) for one in recordings]
        counts = np.array([len(its) for its in windows])
        recording = np.repeat(np.arange(len(recordings)), counts)
        window = np.array([one for its in windows for one in its], np.int64)

        def column(name: str) -> Texts:
            return np.array([getattr(one, name) for one in recordings], dtype=object)[recording]

        return Samples(
            labelled.target,
            labelled.labels[_label_rows(recordings, windows)],
            recording,
            window,
            ids=sample_ids([one.id for one in recordings], windows),
            recording_ids=column("id"),
            takes=np.array(_takes(recordings), dtype=object)[recording],
            groups=column("group"),
            stimuli=column("stimulus"),
            splits=column("split"),
            readouts=np.empty((len(window), 0), np.float32)
            if labelled.readouts is None
            else labelled.readouts[recording],
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def rows(self) -> Rows:
        return np.arange(len(self))

    def target_of(self, train: Rows) -> Target:
        """The target of a model that is fitted on these rows."""
        labelled = [np.isfinite(column).any() for column in self.readouts[train].T]
        return replace(self.target, calibrated=tuple(compress(self.target.readouts, labelled)))

    def class_counts(self, rows: Rows) -> dict[str, int]:
        if not self.target.classifies:
            return {}
        counts = np.bincount(self.labels[rows], minlength=len(self.target.names))
        return dict(zip(self.target.names, counts.tolist(), strict=True))


def sample_ids(ids: Sequence[str], windows: Sequence[Sequence[int]]) -> Texts:
    """`ID@WINDOW`, unless each recording is a single sample."""
    if not any(map(any, windows)):
        return np.array(ids, dtype=object)
    return np.array(
        [f"{name}@{window}" for name, its in zip(ids, windows, strict=True) for window in its], dtype=object
    )


def _label_rows(recordings: Sequence[Recording], windows: Sequence[Sequence[int]]) -> list[int]:
    rows: list[int] = []
    first = 0
    for one, its in zip(recordings, windows, strict=True):
        rows += (first + np.searchsorted(one.trace.windows, its)).tolist() if one.trace else [first] * len(its)
        first += one.label_count
    return rows


def _takes(recordings: Sequence[Recording]) -> list[str]:
    """Rows of one group are one take if they name the same file, and their spans in it overlap."""
    takes = [one.id for one in recordings]
    rows_of: dict[object, list[tuple[float, float, str, int]]] = {}
    for at, one in enumerate(recordings):
        # Beside signals, a picture is only what was shown.
        for name in sorted(one.sources, key=STILL.__contains__)[:1]:
            source = one.sources[name]
            span = source.span
            times = (span.start or 0) + span.offset, (span.end or math.inf) + span.offset
            rows_of.setdefault((one.group, source.location, source.item), []).append((*times, one.id, at))
    for rows in rows_of.values():
        take, reach = "", -math.inf
        for start, end, name, at in sorted(rows):
            takes[at] = take = take if start < reach - 1e-6 else name
            reach = max(reach, end)
    return takes
