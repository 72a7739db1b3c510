"""Decoding files onto the cache's shelves."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyarrow import fs

from affectlab.datasets.alignment import Decoded, align
from affectlab.datasets.recordings import Recording, Skipped, Source
from affectlab.engine import cache
from affectlab.errors import RunError, UnreadableError
from affectlab.hashing import code_version, digest, digest_bytes
from affectlab.media import Clips, Decoder, column_of
from affectlab.places import Places
from affectlab.storage import Location, hidden, stream_infos
from affectlab.workload import SECONDS


@dataclass(frozen=True, slots=True)
class File:
    source: Source
    key: str  # changes when the file does
    size: float  # in bytes; of a file that several sources share, this one's part


def keyed(sources: Sequence[Source]) -> list[File]:
    files = (file for source in sources for file in (source.location, *source.companions()))
    states = {file: _state(file, info) for file, info in stream_infos(files)}
    sharing = Counter(source.location for source in set(sources))

    def file_of(source: Source) -> File:
        state, span = states[source.location], source.span
        known = str(source), span.start, span.end, span.offset, state, *map(states.get, source.companions())
        return File(source, digest_bytes([repr(known).encode()]), (state[0] or 0) / sharing[source.location])

    return list(map(file_of, sources))


def _state(file: Location, info: fs.FileInfo) -> tuple[int | None, int | str | None]:
    """The size, and what changes with the contents. A folder's own time misses a frame that is written over."""
    if info.type != fs.FileType.Directory:
        return info.size, info.mtime_ns
    frames = [(one.base_name, one.size or 0, one.mtime_ns) for one in file.listing() if not hidden(one.base_name)]
    return sum(size for _, size, _ in frames), digest(frames)


def decoder_key(decoder: Decoder) -> str:
    """A decoder may draw on any of our media modules."""
    return digest(repr(decoder), code_version("affectlab.media"), code_version(type(decoder).__module__))


def decoded_shelf(places: Places, decoder: Decoder) -> cache.Shelf:
    return cache.shelf(cache.area(places, "decoded") / decoder_key(decoder), repr(decoder))


def not_on(shelf: cache.Shelf, files: Sequence[File]) -> list[File]:
    by_key = {file.key: file for file in files}
    return [by_key[key] for key in shelf.missing(by_key)]


def undecoded(places: Places, decoder: Decoder, files: Sequence[File]) -> list[File]:
    return not_on(decoded_shelf(places, decoder), files)


def unindexed(places: Places, decoder: Decoder, files: Sequence[File]) -> list[File]:
    """Of files whose samples are not in the cache, those that have not been decoded for streaming either."""
    return not_on(_index_shelf(places, decoder), files) if files else []


def entries_of(places: Places, decoder: Decoder, files: Sequence[File]) -> dict[str, cache.Entry]:
    """By key, what is known of the files that have been decoded, whether or not their samples were kept."""
    kept = decoded_shelf(places, decoder).find([file.key for file in files])
    others = [file.key for file in files if file.key not in kept]
    return kept | _index_shelf(places, decoder).find(others) if others else kept


def _index_shelf(places: Places, decoder: Decoder) -> cache.Shelf:
    return cache.shelf(cache.area(places, "decoded") / f"{decoder_key(decoder)}-index", f"The index of {decoder!r}")


def decode_recording(
    decoders: Mapping[str, Decoder], recording: Recording
) -> tuple[Decoded | Skipped, dict[str, NDArray[Any]]]:
    """Past the cache: what became of the recording, and by input its samples in the windows that all inputs have."""
    clips = {}
    for name, decoder in decoders.items():
        if not (source := recording.sources.get(column_of(name))):
            return Skipped.blank(recording, column_of(name)), {}
        try:
            clips[name] = decoder(source)
        except UnreadableError as error:
            return Skipped.because(source, error), {}
    outcome = align(recording, clips)
    if isinstance(outcome, Skipped):
        return outcome, {}
    arrays = {name: one.at(outcome.windows) for name, one in clips.items()}
    return outcome, arrays | {SECONDS: np.full(len(outcome.windows), outcome.seconds, np.float32)}


def decode_files(places: Places, decoder: Decoder, files: Sequence[File], keep: bool = True) -> dict[str, Skipped]:
    """Returns why each unreadable file is so, by key. That is not cached: a permission can be mended.

    Without `keep`, all is stored but the samples.
    """
    reasons = {}

    def decoded() -> Iterator[tuple[str, Clips]]:
        for file in files:
            try:
                clips = decoder(file.source)
                yield file.key, clips if keep else replace(clips, samples=np.empty((len(clips.samples), 0)))
            except UnreadableError as error:
                reasons[file.key] = Skipped.because(file.source, error)

    (decoded_shelf if keep else _index_shelf)(places, decoder).add(decoded())
    return reasons


def no_longer_readable(source: Source, reason: str) -> RunError:
    return RunError(f"{source} could be read when the run began, but now {reason}. Run it again.")
