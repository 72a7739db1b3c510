"""Images in one folder for each class, with or without train, val and test folders above those."""

from pathlib import PurePosixPath

from affectlab.config.schema import DataConfig
from affectlab.datasets.recordings import SPLIT_NAMES, Dataset, Recording, Skipped, Source
from affectlab.errors import InputError, some
from affectlab.media.image import SUFFIXES
from affectlab.storage import Location, hidden

NOT_MEDIA = ("", ".txt", ".md", ".csv", ".tsv", ".xlsx", ".json", ".xml", ".yaml", ".db", ".ini")

Parts = tuple[str, ...]


def find(path: Location) -> Location | None:
    return path if path.is_folder() or path.suffix in SUFFIXES else None


def read(root: Location, config: DataConfig) -> Dataset:
    if root.is_file():
        return Dataset(str(root), "folders", [Recording(root.name, {"image": Source(root)})])
    images: list[Parts] = []
    others: list[Parts] = []
    for info in root.listing(recursive=True):
        parts = tuple(info.path.removeprefix(root.path).strip("/").split("/"))
        if info.is_file and not any(map(hidden, parts)):
            (images if PurePosixPath(info.base_name).suffix.lower() in SUFFIXES else others).append(parts)
    tables = ["/".join(parts) for parts in others if parts[-1].lower().endswith((".csv", ".tsv", ".xlsx"))]
    hint = f" If {tables[0]} lists the recordings, point at that file." if tables else ""
    if not images:
        raise InputError(f"{root} holds no manifest.csv, no images and no benchmark that `affectlab list` names.{hint}")

    depth = _wrappers(images)
    has_splits = _has_splits([parts[depth:] for parts in images])
    excluded = [
        Skipped(str(root / "/".join(parts)), f"{suffix} is not a type of image that can be read")
        for parts in others
        if (suffix := PurePosixPath(parts[-1]).suffix.lower()) not in NOT_MEDIA and len(parts) > 1
    ]
    recordings = []
    for parts in images:
        name, folders = "/".join(parts), list(parts[depth:-1])
        split = SPLIT_NAMES.get(folders.pop(0).casefold(), "") if has_splits and folders else ""
        if has_splits and not split:
            excluded.append(Skipped(str(root / name), "it is outside the train, val and test folders"))
        else:
            label = {"label": folders[0].strip()} if folders else {}
            recordings.append(Recording(name, {"image": Source(root / name)}, label, split=split))
    inner = sorted({"/".join(parts[:-1]) for parts in images if len(parts) > depth + has_splits + 2})
    warning = (
        f"The class folders hold more folders ({some(inner, 3)}), which the split ignores. If they are subjects, "
        "write a manifest with a group column, or one person will be in both training and test."
    )
    warnings = (warning,) if inner else ()
    return Dataset(str(root), "folders", recordings, excluded, "classification", warnings=warnings, hint=hint)


def _wrappers(images: list[Parts]) -> int:
    """How many single folders enclose the dataset, as after unpacking an archive."""
    depth = 0
    while len({parts[depth] for parts in images}) == 1 and all(len(parts) > depth + 2 for parts in images):
        if images[0][depth].casefold() in SPLIT_NAMES:
            break
        depth += 1
    return depth


def _has_splits(images: list[Parts]) -> bool:
    """`train` is also a class of CIFAR-100: it is a split only if it holds folders, or if its neighbours are splits."""
    in_splits = [parts for parts in images if len(parts) > 1 and parts[0].casefold() in SPLIT_NAMES]
    return any(len(parts) > 2 for parts in in_splits) or len(in_splits) == len(images)
