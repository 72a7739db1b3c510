"""Samples that the cache has no room for, decoded by Ray Data in the order that the loop asks for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.datasets.recordings import Source
from affectlab.datasets.samples import Rows
from affectlab.engine.decoding import no_longer_readable
from affectlab.engine.spreading import in_order
from affectlab.errors import UnreadableError
from affectlab.media import Decoder, Framewise

PIECE_BYTES, PIECE_ROWS = 16 << 20, 32  # what one task decodes, at most

Arrays = Mapping[str, NDArray[Any]]
Wanted = Mapping[str, Sequence[tuple[Source, int]]]  # by input: each row's file and window


@dataclass(frozen=True, eq=False)
class Columns(Mapping[str, NDArray[Any]]):
    """Some rows of every input. An input is read when it is asked for, and not before."""

    readers: Mapping[str, Callable[[Rows], NDArray[Any]]]
    rows: Rows

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.readers[name](self.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self.readers)

    def __len__(self) -> int:
        return len(self.readers)


@dataclass(frozen=True, eq=False)
class Stream:
    """A `Read` that can also be told what is coming."""

    cached: Mapping[str, Callable[[Rows], NDArray[Any]]]
    decoders: Mapping[str, Decoder]
    sources: Mapping[str, Sequence[Source]]  # by input, for each row
    windows: Sequence[int]
    cpus: int  # of this worker; with none, it decodes in its own process
    on_gpu: bool

    def __call__(self, rows: Rows) -> Arrays:
        return Columns({**self.cached, **{name: partial(self._here, name) for name in self.decoders}}, rows)

    def in_order(self, each: Sequence[Rows]) -> Iterator[Arrays]:
        rows = np.concatenate(each)
        size = min(PIECE_BYTES // self._row_bytes(rows[:1]) + 1, PIECE_ROWS)
        wanted = (self._wanted(rows[first : first + size]) for first in range(0, len(rows), size))
        decode = partial(_decode, self.decoders)
        pieces = in_order(decode, wanted, self.cpus, self.on_gpu) if self.cpus else map(decode, wanted)
        samples = (sample for piece in pieces for sample in zip(*piece.values(), strict=True))
        for batch in each:
            columns = zip(*(next(samples) for _ in batch), strict=True)
            yield {**Columns(self.cached, batch), **dict(zip(self.decoders, map(np.stack, columns), strict=True))}

    def _row_bytes(self, row: Rows) -> int:
        return sum(self._here(name, row).nbytes for name in self.decoders)

    def _here(self, name: str, rows: Rows) -> NDArray[Any]:
        return _decode({name: self.decoders[name]}, self._wanted(rows))[name]

    def _wanted(self, rows: Rows) -> Wanted:
        return {name: [(its[row], self.windows[row]) for row in rows.tolist()] for name, its in self.sources.items()}


def _decode(decoders: Mapping[str, Decoder], wanted: Wanted) -> Arrays:
    return {name: np.stack([_sample(decoder, *one) for one in wanted[name]]) for name, decoder in decoders.items()}


def _sample(decoder: Decoder, source: Source, window: int, tries: int = 2) -> NDArray[Any]:
    """The file was read when the run began, so a decoder that now hangs or crashes on it gets a second try."""
    try:
        if isinstance(decoder, Framewise) and decoder.window:
            start = (
                getattr(decoder, "baseline", 0) if source.span.start is None else source.span.start
            ) + window * decoder.window
            span = replace(source.span, start=start, end=start + decoder.window)
            return np.asarray(decoder(replace(source, span=span)).samples[0])
        return np.asarray(decoder(source).at((window,))[0])
    except UnreadableError as error:
        if tries > 1:
            return _sample(decoder, source, window, tries - 1)
        raise no_longer_readable(source, str(error)) from error
