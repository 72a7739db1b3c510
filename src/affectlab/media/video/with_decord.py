"""Decoding with decord.

decord finds frames by counting, which goes wrong after a seek into an open GOP, an edit list or AVI, and it opens any
playlist that it is given. So it never sees the file: each run of packets is copied into a plain Matroska in memory.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from importlib.util import find_spec
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from affectlab.errors import InputError, UnreadableError
from affectlab.media import Media
from affectlab.media.isolation import progress
from affectlab.media.video.orientation import Orientation
from affectlab.media.video.packets import MissingFrameError, Packets, Run, runs
from affectlab.media.video.timeline import Timeline
from affectlab.media.video.with_pyav import first_frame, scaled

REFUSED = "it cannot be decoded by decord. Set data.video_decoder=pyav"
RATE = 25  # of the copy, in which only the order matters
NARROWEST = 96  # pixels; decord takes the padding of some narrower rows for more channels
NO_REPEATS = 1e-9  # the share of frames that decord may replace with an earlier one; 0 would mean any
SHORTEST_OPEN_RUN = 24  # packets; decord's FFmpeg loses the last frames of a shorter run from an open GOP


def pictures(media: Media, timeline: Timeline, wanted: list[int], size: tuple[int, int]) -> Iterator[NDArray[np.uint8]]:
    """Those of the `wanted` packets, which are distinct and in the order of display."""
    if find_spec("decord") is None:
        raise InputError("decord is not installed, and has no build for Arm. Set data.video_decoder=pyav.")
    import decord

    orientation = Orientation.of(first_frame(media, timeline))
    scaler, (width, height) = VideoReformatter(), orientation.turned(size)
    with ExitStack() as stack:
        packets = Packets(media, timeline, stack)
        for run in runs(timeline, wanted, join=False):
            while timeline.open_gops and run.last - run.first < SHORTEST_OPEN_RUN and run.first > timeline.keys[0]:
                run.first = timeline.key_for(run.first - 1)
            piece, order = _piece(packets, timeline, run)
            members = set(run.wanted)
            try:
                reader = decord.VideoReader(
                    piece, width=max(width, NARROWEST), height=height, num_threads=1, fault_tol=NO_REPEATS
                )
                # `skip_frames` saves scaling, but seeks if it passes a key frame.
                skipping = len(reader.get_key_indices()) == 1 and len(reader) == len(order)
                for number in order:
                    progress()
                    if number in members:
                        frame = av.VideoFrame.from_ndarray(reader.next().asnumpy(), "rgb24")
                        yield orientation.upright(scaled(scaler, frame, (width, height)))
                    elif skipping:
                        reader.skip_frames(1)
                    else:
                        reader.next()
            except (decord.DECORDError, decord.DECORDLimitReachedError, RuntimeError, StopIteration) as error:
                raise UnreadableError(REFUSED) from error


def _piece(packets: Packets, timeline: Timeline, run: Run) -> tuple[io.BytesIO, list[int]]:
    """The file, and the packets of its pictures in the order of display."""
    numbered, piece, numbers = packets.of(run), io.BytesIO(), np.arange(run.first, run.last + 1)
    stamps = timeline.stamps[numbers]
    leading = stamps < stamps[0]  # these need the GOP before
    stamps[leading] = np.nan
    # DivX packs a leading frame with the key frame, and its decoder needs the packet that holds its place.
    kept = ~leading | (packets.stream.name == "mpeg4")
    order = numbers[kept][np.argsort(stamps[kept], kind="stable")].tolist()  # NaN comes last
    places = {number: at for at, number in enumerate(order)}
    with av.open(piece, "w", "matroska") as container:
        try:
            stream = container.add_stream_from_template(packets.stream, opaque=True)
        except ValueError as error:
            raise UnreadableError(REFUSED) from error
        stream.codec_context.framerate = Fraction(RATE)
        for number, packet in numbered:
            if number == run.first != timeline.keys[0]:
                _check_key(packets.stream.codec_context, packet)
            if packet.has_sidedata("new_extradata"):
                if number != run.first:
                    raise UnreadableError(REFUSED)
                stream.codec_context.extradata = bytes(packet.get_sidedata("new_extradata"))
            if number in places:
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, RATE), 1
                packet.dts = number - run.first
                packet.pts = places[number] + run.last - run.first  # never before `dts`
                container.mux(packet)
    piece.seek(0)
    return piece, order[: np.isfinite(stamps).sum()]


def _check_key(codec: av.VideoCodecContext, packet: av.Packet[Any]) -> None:
    """Gradual refresh marks frames as keys from which the picture takes a while to form, and decord would not say."""
    if codec.name == "h264" and not packet.is_discard:
        found = [*codec.decode(packet), *codec.decode(None)]
        codec.flush_buffers()
        if [frame.pict_type for frame in found] != [PictureType.I]:
            raise MissingFrameError
