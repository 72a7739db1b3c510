"""Which packets the wanted frames need, and fetching exactly those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any

import av
import numpy as np
from av.packet import PacketSideData

from affectlab.media import Media
from affectlab.media.video.container import opened, packets_of
from affectlab.media.video.timeline import Timeline, stream_of

SEEK_PACKETS = 500  # a shorter gap is read through, which takes a few milliseconds
SEEK_EARLY = 1.0  # seconds; some containers land later than they are asked to


class MissingFrameError(Exception):
    """A packet did not give the picture that the timeline expects of it."""


@dataclass
class Run:
    """Packets to decode in one go, from a key frame."""

    first: int
    last: int
    wanted: list[int]  # in the order of display


def runs(timeline: Timeline, wanted: Iterable[int], join: bool) -> Iterator[Run]:
    """With `join`, a run goes on through a key frame where that saves decoding a packet twice."""
    run = None
    for packet in wanted:
        key = timeline.key_for(packet)
        last = min(packet + (not timeline.one_picture_each), len(timeline.packets) - 1)  # its second field
        if run and key <= (run.last if join else run.first):
            run.last = max(run.last, last)
            run.wanted.append(packet)
        else:
            if run:
                yield run
            run = Run(key, last, [packet])
    if run:
        yield run


class Packets:
    """A video's packets by number. The file closes with `stack`."""

    _settings: PacketSideData | None

    def __init__(self, media: Media, timeline: Timeline, stack: ExitStack) -> None:
        self._media, self._timeline, self._stack = media, timeline, stack.enter_context(ExitStack())
        self._open()

    def of(self, run: Run) -> Iterator[tuple[int, av.Packet[Any]]]:
        """Moves there at once, after which `stream` may be another object."""
        if not 0 <= run.first - self._next <= SEEK_PACKETS and not self._seek(run.first):
            self._open()
        return self._read(run)

    def _read(self, run: Run) -> Iterator[tuple[int, av.Packet[Any]]]:
        while self._next <= run.last:
            number, packet = self._next, next(self._packets, None)
            if packet is None or packet.size != self._timeline.packets["size"][number]:
                raise self._timeline.damaged(number)
            self._next += 1
            if packet.has_sidedata("new_extradata"):  # MP4 announces a new resolution once, beside a packet
                self._settings = packet.get_sidedata("new_extradata")
            elif self._settings and number == run.first:
                packet.set_sidedata(self._settings)
            if number >= run.first:
                yield number, packet

    def _open(self) -> None:
        self._stack.close()
        self._container = self._stack.enter_context(opened(self._media))
        self.stream = stream_of(self._container)
        self._packets, self._next = packets_of(self.stream), 0
        self._settings = None

    def _seek(self, target: int) -> bool:
        """Times after a seek are often guessed, so where it has landed is told by a packet's place and size."""
        known = self._timeline.packets
        time = np.fmin(known["dts"][target], known["pts"][target]) - SEEK_EARLY
        if np.isnan(time):
            return False
        try:
            self._container.seek(int(time / float(self.stream.time_base or 1)), stream=self.stream)
        except av.FFmpegError:
            return False
        packets = packets_of(self.stream)
        for _, packet in zip(range(SEEK_PACKETS), packets, strict=False):
            (found,) = np.nonzero((known["pos"] == packet.pos) & (known["size"] == packet.size))
            if len(found) == 1:
                self._packets, self._next = chain([packet], packets), int(found[0])
                return self._next <= target
        return False
