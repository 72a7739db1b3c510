"""The frames that are on display at given times."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectlab.errors import InputError, UnreadableError, suggestion
from affectlab.media import Media, sampling
from affectlab.media.video import DEFAULT, LIBRARIES, with_decord, with_pyav
from affectlab.media.video.container import opened
from affectlab.media.video.orientation import Orientation
from affectlab.media.video.packets import MissingFrameError
from affectlab.media.video.timeline import Timeline, stream_of, surveyed, timeline_of

MAX_ASPECT = 8  # of a pixel; more is a fault in the header


@dataclass(frozen=True)
class Video:
    seconds: float
    width: int  # as displayed: upright, with square pixels
    height: int


def probe(media: Media) -> Video:
    """The size is that of the first frame."""
    timeline = timeline_of(media)
    with opened(media) as container:
        aspect = stream_of(container).sample_aspect_ratio or 1
    first = with_pyav.first_frame(media, timeline)
    width = max(round(first.width * aspect), 1) if 1 / MAX_ASPECT <= aspect <= MAX_ASPECT else first.width
    return Video(timeline.seconds, *Orientation.of(first).turned((width, first.height)))


def frames(
    media: Media, times: Iterable[float], size: tuple[int, int], library: str = DEFAULT
) -> Iterator[NDArray[np.uint8]]:
    """For each of `times`, the upright RGB frame on display then, as (height, width, 3) at `size=(width, height)`.

    Times are seconds from the file's first frame, whatever the media's span, and never decrease.
    """
    if library not in LIBRARIES:
        raise InputError(f"data.video_decoder cannot be `{library}`. {suggestion(library, LIBRARIES)}")
    timeline, moments = timeline_of(media), np.fromiter(times, np.float64)
    if not len(moments):
        return
    if not (np.diff(moments) >= 0).all():
        raise ValueError("times must never decrease")
    if not -sampling.SLACK <= moments[0] <= moments[-1] <= timeline.seconds + sampling.SLACK:
        outside = moments[0] if moments[0] < 0 else moments[-1]
        raise UnreadableError(f"it lasts {timeline.seconds:.4g} s, so has no frame at {outside:.4g} s. Check its span")

    yield from _frames(media, timeline, moments.clip(0), size, library)


def _frames(
    media: Media, timeline: Timeline, times: NDArray[np.float64], size: tuple[int, int], library: str
) -> Iterator[NDArray[np.uint8]]:
    wanted, done = timeline.at(times).tolist(), 0
    repeats = Counter(wanted)
    pictures = (with_decord if library == "decord" else with_pyav).pictures(media, timeline, list(repeats), size)
    try:
        for picture, count in zip(pictures, repeats.values(), strict=True):
            yield from (picture.copy() for _ in range(count))
            done += count
    except MissingFrameError:
        if done < len(wanted):
            yield from _frames(media, surveyed(media, timeline, wanted[done]), times[done:], size, library)
