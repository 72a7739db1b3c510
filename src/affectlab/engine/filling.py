"""The first pass over a dataset's files: each is decoded once, onto the cache's shelves if there is room."""

import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from affectlab.datasets.recordings import Skipped
from affectlab.engine.cache import Entry
from affectlab.engine.decoding import File, decode_files, decoded_shelf, entries_of, undecoded, unindexed
from affectlab.engine.spreading import CHUNK, spread
from affectlab.errors import InputError, RunError, UnreadableError
from affectlab.media import Clips, Decoder
from affectlab.places import Places
from affectlab.progress import say

ROOM = 0.8  # of the free disk; checkpoints and runs need the rest
CHUNK_SECONDS = 3.0  # of decoding in one task, which is also about what starting Ray Data takes
PROBES = 4  # files that are tried, of which two are wanted


@dataclass(frozen=True, eq=False)
class Filled:
    results: Mapping[str, Entry | Skipped]  # by key: what a file decodes to, or why it cannot be read
    streamed: bool  # its samples are not kept, so every epoch decodes them


def fill(places: Places, name: str, decoder: Decoder, files: Sequence[File], cache: bool | str) -> Filled:
    """`cache` is `data.cache`. What is streamed is still decoded here, to know its windows, copies and faults."""
    missing = undecoded(places, decoder, files)
    probed, seconds = _probe(decoder, missing)
    streamed = not cache or not _fits(places, name, missing, probed, insist=cache is True)
    if streamed:
        missing = unindexed(places, decoder, missing)
    elif probed:
        decoded_shelf(places, decoder).add((file.key, clips) for file, clips in probed.items())
        missing = [file for file in missing if file not in probed]

    reasons: dict[str, Skipped] = {}
    decode = partial(decode_files, places, decoder, keep=not streamed)
    for more in spread(f"Decoding {name}", decode, missing, most=min(int(CHUNK_SECONDS / seconds) + 1, CHUNK)):
        reasons |= more
    entries = entries_of(places, decoder, files)
    if lost := next((file for file in files if file.key not in entries and file.key not in reasons), None):
        raise RunError(
            f"{lost.source} was decoded, but is not in {places.cache}. Either the cache was pruned meanwhile, or the "
            "workers have other code or storage than this process. Run it again."
        )
    return Filled({file.key: reasons.get(file.key) or entries[file.key] for file in files}, streamed)


def _probe(decoder: Decoder, files: Sequence[File]) -> tuple[dict[File, Clips], float]:
    """Some files of a typical size, and the seconds that one takes. The first also pays for imports."""
    probed: dict[File, Clips] = {}
    times = [CHUNK_SECONDS]
    for file in sorted(files, key=lambda file: file.size)[len(files) // 2 :][:PROBES]:
        with suppress(UnreadableError):
            started = time.perf_counter()
            probed[file] = decoder(file.source)
            times.append(time.perf_counter() - started)
        if len(probed) == 2 or times[-1] > CHUNK_SECONDS:
            break
    return probed, min(times) if probed else CHUNK_SECONDS / CHUNK


def _fits(places: Places, name: str, missing: Sequence[File], probed: Mapping[File, Clips], insist: bool) -> bool:
    if not probed or places.cache.scheme:
        return True
    file, clips = next(iter(probed.items()))
    # Where files are cut into windows, a larger one has more of them.
    times = sum(one.size for one in missing) / max(file.size, 1) if len(clips.windows) > 1 else len(missing)
    needed, free = times * clips.samples.nbytes, shutil.disk_usage(places.cache.path).free
    if needed <= (1 if insist else ROOM) * free:
        return True
    short = f"The decoded {name} needs {needed / 1e9:,.1f} GB, and {places.cache} has {free / 1e9:,.1f} GB free"
    if insist:
        raise InputError(f"{short}. Remove data.cache, run `affectlab cache prune`, or move AFFECTLAB_STORAGE.")
    say(f"{short}, so it is streamed from its files")
    return False
