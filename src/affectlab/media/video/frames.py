"""The frames that are on display at given times."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from affectlab.errors import UnreadableError
from affectlab.media import Media

MAX_BYTES = 2 << 30


@dataclass(frozen=True)
class Video:
    seconds: float
    width: int  # as displayed: upright, with square pixels
    height: int


def probe(media: Media) -> Video:
    with _opened(media) as container:
        stream = container.streams.video[0]
        first = next(container.decode(stream))
        end = max((packet.pts or 0) + (packet.duration or 0) for packet in container.demux(stream))
        size = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        seconds = float(end * (stream.time_base or 0)) - first.time
        return Video(seconds, *(size[::-1] if first.rotation % 180 else size))


def frames(
    media: Media, times: Iterable[float], size: tuple[int, int], library: str = "pyav"
) -> Iterator[NDArray[np.uint8]]:
    """RGB (height, width, 3) for each of `times`, which are seconds from the first frame and never decrease."""
    with _opened(media) as container:
        decoded = container.decode(video=0)
        shown, following = next(decoded), next(decoded, None)
        origin, turns = shown.time, shown.rotation // 90
        for time in times:
            while following is not None and following.time - origin <= time + 1e-6:
                shown, following = following, next(decoded, None)
            width, height = size[::-1] if turns % 2 else size
            picture = shown.to_ndarray(width=width, height=height, format="rgb24")
            yield np.ascontiguousarray(np.rot90(picture, turns), np.uint8)


@contextmanager
def _opened(media: Media) -> Iterator[InputContainer]:
    path = media.on_disk()
    try:
        with av.open(str(path) if path else io.BytesIO(media.read(MAX_BYTES)), "r") as container:
            if not container.streams.video:
                raise UnreadableError("it has no picture. Give a video")
            yield container
    except av.FFmpegError as error:
        raise UnreadableError(f"it cannot be read as a video ({error.strerror}). Export it again") from error
