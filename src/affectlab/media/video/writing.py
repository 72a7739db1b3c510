"""Writing video files, for synthetic datasets."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from numpy.typing import NDArray

CODECS = {
    ".webm": ("libvpx-vp9", "libopus"),
    ".mpg": ("mpeg2video", "mp2"),
    ".avi": ("libx264", "pcm_s16le"),
}  # picture, sound


def write_video(
    file: Path,
    frames: Iterable[NDArray[np.uint8]],
    fps: float,
    *,
    sound: NDArray[np.floating[Any]] | None = None,
    rate: int = 16_000,
    codec: str | None = None,
    options: Mapping[str, str] | None = None,
) -> Path:
    """`frames` are RGB (height, width, 3) with even sides, and `sound` is mono within -1 to 1, at `rate`.

    The suffix names the container, and with it the codec. `options` are the encoder's.
    """
    picture_codec, sound_codec = CODECS.get(file.suffix, ("libx264", "aac"))
    pictures = iter(frames)
    first = next(pictures)
    with av.open(str(file), "w") as container:
        frame_rate = Fraction(fps).limit_denominator(1001)
        stream = cast("av.VideoStream", container.add_stream(codec or picture_codec, frame_rate, dict(options or {})))
        stream.height, stream.width = first.shape[:2]
        stream.thread_count = 1  # so that the bytes do not depend on the machine
        stream.colorspace = 6  # BT.601, by which RGB is converted
        if sound is not None:
            track = cast("av.AudioStream", container.add_stream(sound_codec, rate, layout="mono"))
            samples = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "flt", "mono")
            samples.sample_rate, samples.pts = rate, 0
            container.mux([*track.encode(samples), *track.encode()])
        for picture in chain([first], pictures):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return file
