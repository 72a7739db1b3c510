"""Decoding files onto the cache's shelves."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.datasets.recordings import Recording, Skipped, Source
from affectlab.datasets.screening import Decoded
from affectlab.engine import cache
from affectlab.errors import InputError, UnreadableError
from affectlab.hashing import code_version, digest, digest_bytes
from affectlab.media import Decoder
from affectlab.places import Places
from affectlab.storage import infos


@dataclass(frozen=True, slots=True)
class File:
    source: Source
    key: str  # changes when the file does


def keyed(sources: Sequence[Source]) -> list[File]:
    found = infos(source.location for source in sources)
    return [File(one, digest(str(one), found[one.location].size, found[one.location].mtime_ns)) for one in sources]


def decoder_key(decoder: Decoder) -> str:
    return digest(repr(decoder), code_version(type(decoder).__module__))


def decoded_shelf(places: Places, decoder: Decoder) -> cache.Shelf:
    return cache.shelf(cache.area(places, "decoded") / decoder_key(decoder), repr(decoder))


def undecoded(places: Places, decoder: Decoder, files: Sequence[File]) -> list[File]:
    by_key = {file.key: file for file in files}
    return [by_key[key] for key in decoded_shelf(places, decoder).missing(by_key)]


def check_room(places: Places, decoder: Decoder, files: Sequence[File]) -> None:
    """Refuses to fill a local disk, judging by the first file."""
    if not files or places.cache.scheme:
        return
    with suppress(UnreadableError):
        needed, free = (
            len(files) * decode(decoder, files[0].source)[1].nbytes,
            shutil.disk_usage(places.cache.path).free,
        )
        if needed > free:
            raise InputError(
                f"The decoded files need {needed / 1e9:.1f} GB, but {places.cache} has {free / 1e9:.1f} GB free. "
                "Run `affectlab cache prune`, lower data.image_size, or set AFFECTLAB_STORAGE to a larger disk."
            )


def decode(decoder: Decoder, source: Source) -> tuple[str, NDArray[Any]]:
    """A hash of the source's bytes, and its samples."""
    content = source.read(decoder.max_bytes)
    samples = decoder(content)
    if not len(samples):
        raise UnreadableError("it holds no samples")
    return digest_bytes([content if isinstance(content, bytes) else np.ascontiguousarray(content).data]), samples


def decode_recording(
    decoders: Mapping[str, Decoder], recording: Recording
) -> tuple[Decoded | Skipped, dict[str, NDArray[Any]]]:
    """Past the cache: what became of the recording, and its samples by input."""
    contents, arrays = {}, {}
    for name, decoder in decoders.items():
        if name not in recording.sources:
            return Skipped.blank(recording, name), {}
        try:
            contents[name], arrays[name] = decode(decoder, recording.sources[name])
        except UnreadableError as error:
            return Skipped(str(recording.sources[name]), str(error)), {}
    return Decoded(min(map(len, arrays.values())), contents), arrays


def decode_files(places: Places, decoder: Decoder, files: Sequence[File]) -> dict[str, str]:
    """Returns why each unreadable file is so, by key. That is not cached: a permission can be mended."""
    reasons = {}

    def decoded() -> Iterator[tuple[str, str, NDArray[Any]]]:
        for file in files:
            try:
                yield file.key, *decode(decoder, file.source)
            except UnreadableError as error:
                reasons[file.key] = str(error)

    decoded_shelf(places, decoder).add(decoded())
    return reasons
