"""Decoding with PyAV: no frame that the wanted ones do not need, and no conversion of any other."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import cast

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from affectlab.media import Media
from affectlab.media.video.orientation import Orientation
from affectlab.media.video.packets import MissingFrameError, Packets, Run, runs
from affectlab.media.video.timeline import Timeline, surveyed

# In HEVC, a picture that is marked as no reference may still be one to a higher temporal layer.
SKIPPING = ("h264", "mpeg1video", "mpeg2video")
SCALING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT  # without the second, RGB comes out 3 levels too dark


def pictures(media: Media, timeline: Timeline, wanted: list[int], size: tuple[int, int]) -> Iterator[NDArray[np.uint8]]:
    """Those of the `wanted` packets, which are distinct and in the order of display."""
    scaler, orientation = VideoReformatter(), None
    for frame in _decoded(media, timeline, wanted):
        orientation = orientation or Orientation.of(frame)
        yield orientation.upright(scaled(scaler, frame, orientation.turned(size)))


def scaled(scaler: VideoReformatter, frame: av.VideoFrame, size: tuple[int, int]) -> NDArray[np.uint8]:
    """One pass, in which only the small picture is converted to RGB."""
    small = scaler.reformat(frame, *size, "rgb24", interpolation=SCALING, threads=1)
    return cast(NDArray[np.uint8], small.to_ndarray())


def first_frame(media: Media, timeline: Timeline) -> av.VideoFrame:
    packet = int(timeline.shown[0])
    try:
        (frame,) = _decoded(media, timeline, [packet])
    except MissingFrameError:
        return first_frame(media, surveyed(media, timeline, packet))
    return frame


def _decoded(media: Media, timeline: Timeline, wanted: list[int]) -> Iterator[av.VideoFrame]:
    with ExitStack() as stack:
        packets = Packets(media, timeline, stack)
        for run in runs(timeline, wanted, join=True):
            awaited, members = iter(run.wanted), set(run.wanted)
            # Gradual refresh marks frames as keys from which the picture takes a while to form.
            started = run.first == timeline.keys[0] or timeline.packets["hidden"][run.first]
            for frame in _run(packets, timeline, run, members):
                number = frame.pts or 0
                started = started or (number == run.first and frame.pict_type == PictureType.I)
                if not timeline.stamps[number] >= timeline.stamps[run.first]:
                    continue
                if not started:
                    raise MissingFrameError
                if frame.is_corrupt:
                    raise timeline.damaged(number)  # FFmpeg has filled the hole from an earlier frame
                if number in members:
                    if number != next(awaited, None):
                        raise MissingFrameError
                    yield frame
            if next(awaited, None) is not None:
                raise MissingFrameError


def _run(packets: Packets, timeline: Timeline, run: Run, wanted: set[int]) -> Iterator[av.VideoFrame]:
    """Each frame has its packet's number as its `pts`."""
    numbered = packets.of(run)
    codec = packets.stream.codec_context
    skipping = codec.name in SKIPPING and timeline.one_picture_each and not timeline.surveyed
    if codec.name == "h264":  # a stream need not state it, and the decoder loses frames while it finds out
        codec.reorder_depth = max(codec.reorder_depth, min(timeline.depth, 16))
    for number, packet in numbered:
        packet.pts = packet.dts = number
        codec.skip_frame = "NONREF" if skipping and number not in wanted else "DEFAULT"
        try:
            yield from codec.decode(packet)
        except av.InvalidDataError as error:
            if not timeline.stamps[number] >= timeline.stamps[run.first]:
                continue  # it refers to frames before the run, and none that is wanted refers to it
            raise timeline.damaged(number) from error
    yield from codec.decode(None)
    codec.flush_buffers()
