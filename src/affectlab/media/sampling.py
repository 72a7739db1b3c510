"""Where a recording's windows, and the frames of each, fall in a file."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectlab.errors import UnreadableError
from affectlab.media import Span

SLACK = 0.002  # seconds; Matroska rounds every time to a millisecond


@dataclass(frozen=True, eq=False)
class Sampling:
    windows: tuple[int, ...]  # as in `Clips`
    edges: NDArray[np.float64]  # (windows, frames + 1): equal bins, in the file's own seconds
    extent: tuple[float, float]  # where the stream begins and ends within the span, in seconds from the span's start

    @property
    def times(self) -> NDArray[np.float64]:
        """(windows, frames): the centre of each bin."""
        return (self.edges[:, :-1] + self.edges[:, 1:]) / 2


def bounds(span: Span, seconds: float) -> tuple[float, float]:
    """The part of the span that a file of this length holds, in the file's own seconds."""
    start = max(span.offset + (span.start or 0), 0)
    end = seconds if span.end is None else min(span.offset + span.end, seconds)
    if start >= seconds:
        raise UnreadableError(f"it ends at {seconds:.4g} s, before its trial begins. Check start and its offset")
    if end <= start:
        raise UnreadableError("it begins after its trial ends. Check end and its offset")
    return start, end


def opening(span: Span, seconds: float, first_seconds: float | None) -> float:
    """Where a file of this length is to end, for no more than the first seconds of the span to be in it."""
    return seconds if first_seconds is None else min(seconds, bounds(span, seconds)[0] + first_seconds)


def sample(span: Span, seconds: float, window: float | None, frames: int) -> Sampling:
    """Whole windows, numbered from the span's start. With no `window`, all that the file holds of the span is one."""
    origin, (start, end) = span.offset + (span.start or 0), bounds(span, seconds)
    extent, steps = (start - origin, end - origin), np.linspace(0, 1, frames + 1)
    if window is None:
        return Sampling((0,), start + (end - start) * steps[None], extent)
    windows = range(max(math.ceil((extent[0] - SLACK) / window), 0), math.floor((extent[1] + SLACK) / window))
    if not windows:
        raise UnreadableError(
            f"it is {end - start:.3g} s long, which holds no window of {window:g} s. Lower data.window"
        )
    edges = origin + window * (np.array(windows)[:, None] + steps)
    return Sampling(tuple(windows), edges.clip(start, end), extent)
