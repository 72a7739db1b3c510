"""From the paths in a config to one dataset: which reader each needs, and how corpora are pooled."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from affectlab.config.schema import DataConfig
from affectlab.datasets.events import cut_at_events
from affectlab.datasets.formats import BENCHMARKS, FORMATS
from affectlab.datasets.recordings import Dataset, Recording
from affectlab.errors import InputError, some, suggestion
from affectlab.hashing import digest
from affectlab.storage import Location, hidden

MAX_FOLDERS_SEARCHED = 24  # for a benchmark that was unpacked into a folder of its own


def read_dataset(config: DataConfig, key: str = "data.path") -> Dataset:
    """`key` is the config key that holds the path, for messages."""
    if not config.path:
        raise InputError(f"{key} is not set. Add {key}=FOLDER; `affectlab synth` writes a dataset to try.")
    corpora = [_read_corpus(path, config, key) for path in config.path]
    held_out = [_read_corpus(path, config, "data.test_path") for path in config.test_path]
    if len(corpora) > 1 and not all(any(one.split for one in corpus.recordings) for corpus in corpora):
        corpora = [_with_splits(corpus, {}, otherwise="") for corpus in corpora]
    if held_out:
        corpora = [_with_splits(corpus, {"val": "val", "test": "unused"}, otherwise="train") for corpus in corpora]
        corpora += [_with_splits(corpus, {}, otherwise="test") for corpus in held_out]
    dataset = _pool(corpora)
    recordings = _one_spelling(_unique_ids(dataset.recordings))
    if not recordings:
        raise InputError(f"{dataset.name} holds no recordings. Check {key}.")
    return replace(dataset, recordings=_limited(recordings, config))


def same_name(text: str) -> str:
    """What two spellings of one class or subject have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to its most common spelling, so that `Happy` and `happy` are one."""
    counts = Counter(names)
    preferred = {same_name(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: preferred[same_name(name)] for name in counts}


def _read_corpus(text: str, config: DataConfig, key: str) -> Dataset:
    path = Location.of(text)
    if config.format not in (None, *FORMATS):
        raise InputError(f"There is no dataset format {config.format}. {suggestion(str(config.format), FORMATS)}")
    try:
        if not path.exists():
            beside = [info.base_name for info in path.parent.listing()] if path.parent.is_folder() else []
            hint = suggestion(path.name, beside)
            raise InputError(
                f"{path} does not exist. {hint if hint.endswith('?') else ''} Check {key}.".replace("  ", " ")
            )
        name, found = _locate(path, config.format)
        dataset: Dataset = cut_at_events(_reader(name).read(found, config), config)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}. Check {key} and its permissions.") from error
    return dataset


def _locate(path: Location, wanted: str | None) -> tuple[str, Location]:
    """The first that fits of: a benchmark or manifest here, a benchmark one folder down, class folders."""

    def look(names: Sequence[str], places: Sequence[Location]) -> list[tuple[str, Location]]:
        names = [name for name in names if wanted in (None, name)]
        return [(name, found) for place in places for name in names if (found := _reader(name).find(place))]

    is_folder = path.is_folder()
    below = [folder for folder in path.folders() if not hidden(folder.name)] if is_folder else []
    for names, places in (
        (["manifest"] if is_folder else [], [path]),
        (BENCHMARKS if is_folder else ["cifar", "abstract", "artemis"], [path]),
        ([] if is_folder else ["manifest"], [path]),
        (BENCHMARKS, below if len(below) <= MAX_FOLDERS_SEARCHED else []),
        (["manifest"], below if len(below) == 1 else []),
        (["folders"], [path]),
    ):
        matches = look(names, places)
        if len(matches) > 1:
            each = some(f"{found} ({name})" for name, found in matches)
            raise InputError(f"{path} holds several datasets: {each}. Point at one of them, or set data.format.")
        if matches:
            return matches[0]
    kind = f"a dataset in the {wanted} format" if wanted else "a manifest, an image or a known benchmark"
    raise InputError(f"{path} is not {kind}. `affectlab list` shows the formats.")


def _reader(name: str) -> ModuleType:
    return import_module(f"affectlab.datasets.{name}")


def _with_splits(corpus: Dataset, splits: dict[str, str], otherwise: str) -> Dataset:
    changed = (replace(one, split=splits.get(one.split, otherwise)) for one in corpus.recordings)
    return replace(corpus, recordings=[one for one in changed if one.split != "unused"], official_split=False)


def _pool(corpora: list[Dataset]) -> Dataset:
    """Ids gain their corpus's name. Groups do not: two corpora may well have recorded the same person."""
    if len(corpora) == 1:
        return corpora[0]
    paths = [Location.of(corpus.name) for corpus in corpora]
    names = [path.parent.name if path.name.lower().startswith("manifest.") else path.name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{name}-{number}" for number, name in enumerate(names, 1)]
    tasks = {corpus.task for corpus in corpora} - {None}
    return Dataset(
        name=" + ".join(corpus.name for corpus in corpora),
        format=" + ".join(dict.fromkeys(corpus.format for corpus in corpora)),
        recordings=[
            replace(one, id=f"{name}/{one.id}")
            for name, corpus in zip(names, corpora, strict=True)
            for one in corpus.recordings
        ],
        excluded=[skipped for corpus in corpora for skipped in corpus.excluded],
        task=tasks.pop() if tasks else None,
        official_split=all(corpus.official_split for corpus in corpora),
        warnings=tuple(warning for corpus in corpora for warning in corpus.warnings),
    )


def _unique_ids(recordings: list[Recording]) -> list[Recording]:
    """Rows that name the same file, as when several viewers rate one picture, become `file`, `file#2` and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for one in recordings:
        seen[one.id] += 1
        unique.append(one if seen[one.id] == 1 else replace(one, id=f"{one.id}#{seen[one.id]}"))
    return unique


def _one_spelling(recordings: list[Recording]) -> list[Recording]:
    groups, stimuli = spellings(one.group for one in recordings), spellings(one.stimulus for one in recordings)
    return [
        one
        if (groups[one.group], stimuli[one.stimulus]) == (one.group, one.stimulus)
        else replace(one, group=groups[one.group], stimulus=stimuli[one.stimulus])
        for one in recordings
    ]


def _limited(recordings: list[Recording], config: DataConfig) -> list[Recording]:
    """`data.limit` recordings, drawn so that splits and labels keep their shares."""
    if config.limit is None or len(recordings) <= config.limit:
        return recordings
    strata: dict[tuple[str, str], list[Recording]] = defaultdict(list)
    for one in sorted(recordings, key=lambda one: digest(config.split_seed, "limit", one.id)):
        strata[one.split, one.columns.get("label", "")].append(one)
    ranked = [((rank + 0.5) / len(stratum), one) for stratum in strata.values() for rank, one in enumerate(stratum)]
    kept = {one.id for _, one in sorted(ranked, key=lambda pair: pair[0])[: config.limit]}
    return [one for one in recordings if one.id in kept]
