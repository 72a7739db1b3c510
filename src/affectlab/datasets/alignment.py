"""Lining up a recording's streams: a sample is a window that all of them have."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from affectlab.datasets.recordings import Recording, Skipped
from affectlab.media import column_of

SLACK = 0.5  # seconds by which streams may differ without a word


class Stream(Protocol):
    """`Clips`, or what the cache remembers of them."""

    @property
    def windows(self) -> tuple[int, ...]: ...

    @property
    def content(self) -> str: ...

    @property
    def extent(self) -> tuple[float, float] | None: ...

    @property
    def dropped(self) -> Mapping[str, int]: ...


@dataclass(frozen=True, slots=True)
class Decoded:
    """A recording whose every input could be read."""

    windows: tuple[int, ...]  # those that every input has and, with a trace, that have a label
    contents: Mapping[str, str]  # by input, a hash of what was decoded
    seconds: float = 0.0  # that its inputs overlap for
    dropped: tuple[tuple[str, int], ...] = ()  # windows, by reason
    uneven: str = ""  # what each stream covers, where that differs


def align(recording: Recording, inputs: Mapping[str, Stream]) -> Decoded | Skipped:
    timed = [set(one.windows) for one in inputs.values() if one.windows]
    extents = {name: one.extent for name, one in inputs.items() if one.extent}
    seconds = (
        min(ends for _, ends in extents.values()) - max(begins for begins, _ in extents.values()) if extents else 0
    )
    if recording.trace:
        timed.append(set(recording.trace.windows))
        extents["trace"] = recording.trace.extent
    files = {**recording.sources, "trace": recording.trace_file}
    covers = ", ".join(f"{name} {begins:.4g} to {ends:.4g} s" for name, (begins, ends) in extents.items())
    if not (shared := set.intersection(*timed) if timed else {0}) or (extents and seconds <= 0):
        names = " and ".join(dict.fromkeys(str(files[column_of(name)]) for name in extents)) or recording.path
        return Skipped(names, f"they do not overlap in any usable window ({covers}). Check their offsets")
    uneven = any(max(ends) - min(ends) > SLACK for ends in zip(*extents.values(), strict=True))
    return Decoded(
        tuple(sorted(shared)),
        {name: one.content for name, one in inputs.items()},
        seconds,
        tuple(pair for one in inputs.values() for pair in one.dropped.items()),
        covers if uneven else "",
    )


def dropped_windows(decoded: Sequence[Decoded], skipped: Sequence[Skipped] = ()) -> dict[str, int]:
    stills = Counter(one.dropped for one in skipped if one.dropped)
    return dict(sum((Counter(dict(one.dropped)) for one in decoded if one.dropped), stills))


def alignment_notes(
    recordings: Sequence[Recording], decoded: Sequence[Decoded], window: float | None, skipped: Sequence[Skipped] = ()
) -> list[str]:
    """What was left out of the recordings that are used, and which frames were dropped."""
    notes = []
    if uneven := [(one.id, its.uneven) for one, its in zip(recordings, decoded, strict=True) if its.uneven]:
        name, covers = uneven[0]
        where = f" in {len(uneven):,} of the {len(decoded):,} recordings, such as {name}" if len(decoded) > 1 else ""
        whole = "Each is sampled over its own length; end or data.window would line them up."
        notes.append(
            f"The streams differ in length{where} ({covers}). {'Only their overlap is used.' if window else whole}"
        )
    if dropped := dropped_windows(decoded, skipped):
        counts = " and ".join(f"{count:,} {reason}" for reason, count in sorted(dropped.items()))
        notes.append(f"Frames were dropped: {counts}.")
    return notes
