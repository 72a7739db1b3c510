"""What the readers of acted emotion share: clips that are known by their names, and one spelling for each emotion."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from affectlab.config.schema import DataConfig
from affectlab.datasets.downloads import walk
from affectlab.datasets.recordings import SPLIT_NAMES, Dataset, Recording, Skipped, Source
from affectlab.errors import InputError, some
from affectlab.media import audio, video
from affectlab.storage import Location

EMOTIONS = {"an": "angry", "di": "disgust", "fe": "fearful", "ha": "happy", "sa": "sad", "su": "surprised"}
NEUTRAL, CALM = "neutral", "calm"
KINDS = dict.fromkeys(audio.SUFFIXES, "audio") | dict.fromkeys(video.SUFFIXES, "video")
MAX_ENTRIES_SEARCHED, PROBED = 5000, 24


@dataclass(frozen=True)
class Take:
    id: str  # which its sound and its video share
    speaker: str
    columns: dict[str, str]


Naming = Callable[[Location], Take | None]


def find(path: Location, take_of: Naming) -> Location | None:
    """Wherever the archives were unpacked below it. Train and test folders are somebody's own arrangement."""
    files = (Location(info.path, path.scheme) for info in islice(walk(path), MAX_ENTRIES_SEARCHED))
    clips = list(islice((file for file in files if file.suffix in KINDS), PROBED))
    arranged = any(one.path.removeprefix(path.path).split("/")[1].casefold() in SPLIT_NAMES for one in clips)
    return path if 2 * sum(take_of(clip) is not None for clip in clips) > len(clips) and not arranged else None


def read(root: Location, config: DataConfig, name: str, take_of: Naming) -> Dataset:
    takes: dict[str, tuple[Take, dict[str, Source]]] = {}
    excluded = []
    for file in (Location(info.path, root.scheme) for info in walk(root)):
        if file.suffix not in KINDS:
            continue
        if not (take := take_of(file)):
            excluded.append(Skipped(str(file), f"it is not named as the clips of {name} are"))
        elif takes.setdefault(take.id, (take, {}))[1].setdefault(KINDS[file.suffix], Source(file)).location != file:
            excluded.append(Skipped(str(file), "another file of the same take is used"))

    has = Counter(kind for _, sources in takes.values() for kind in sources)
    present = [kind for kind in ("video", "audio") if has[kind]]
    used = [kind for kind in present if kind in config.inputs] or present
    recordings = []
    for take, sources in takes.values():
        if lacking := [kind for kind in used if kind not in sources]:
            excluded.append(Skipped(take.id, f"its {lacking[0]} is not in this download"))
        else:
            recordings.append(Recording(take.id, {kind: sources[kind] for kind in used}, take.columns, take.speaker))
    counts = some(f"{kind} for {has[kind]:,}" for kind in present)
    choice = f"{root} has {counts} takes. data.inputs chooses among them, and a take needs all that are in use."
    if not recordings:
        raise InputError(f"No take has {' and '.join(used)}. {choice}")
    warnings = (choice,) if len(recordings) < len(takes) and len(used) > 1 else ()
    return Dataset(str(root), name.lower(), recordings, excluded, "classification", warnings=warnings)
