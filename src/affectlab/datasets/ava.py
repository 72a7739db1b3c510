"""AVA (Murray, Marchesotti and Perronnin, 2012): photographs scored from 1 to 10. The label is the mean vote."""

import numpy as np

from affectlab.config.schema import DataConfig
from affectlab.datasets.downloads import fit_split, walk
from affectlab.datasets.recordings import Dataset, Listed, Recording, Skipped, Source
from affectlab.errors import InputError
from affectlab.media.image import SUFFIXES
from affectlab.storage import Location

VOTES = "AVA.txt"
ANNOTATIONS = "AVA_dataset"  # the folder that the votes come in; the images are a separate download
TEST_LIST = "generic_test.jpgl"
SCORES = np.arange(1, 11)


def find(path: Location) -> Location | None:
    if path.name == VOTES:
        return path
    return next((file for folder in (path, path / ANNOTATIONS) if (file := folder / VOTES).is_file()), None)


def read(table: Location, config: DataConfig) -> Dataset:
    root = table.parent
    images, tested = _files(root)
    if not images and root.name == ANNOTATIONS:
        images = _files(root.parent)[0]
    means, recordings, excluded = _means(table), [], []
    for number, mean in means.items():
        if (image := images.pop(number, None)) is None:
            excluded.append(Skipped(f"{number}.jpg", f"it is in {VOTES}, but not in this download"))
        else:
            split = "" if not tested else "test" if number in tested else "train"
            recordings.append(Recording(number, {"image": Source(image)}, {"label": mean}, split=split))
    listed = Listed(len(means), 0, absent=len(excluded), unlisted=len(images))
    excluded += [Skipped(str(image), f"{VOTES} has no row for it") for image in images.values()]
    dataset = Dataset(
        str(root),
        "ava",
        recordings,
        excluded,
        task="regression",
        official_split=bool(tested),
        split_name="AVA's generic test split",
        hint=f" Put the images anywhere under {root}, named by their ids, as in 953619.jpg.",
        listed=listed,
    )
    return fit_split(dataset, config) if tested else dataset


def _files(root: Location) -> tuple[dict[str, Location], set[str]]:
    """The images by id, and the ids on the test list."""
    images: dict[str, Location] = {}
    tested: set[str] = set()
    for info in walk(root):
        file = Location(info.path, root.scheme)
        if file.name == TEST_LIST:
            tested = set(_text(file).split())
        elif file.suffix in SUFFIXES and (number := file.name.rpartition(".")[0]).isdecimal():
            images.setdefault(number, file)
    return images, tested


def _means(table: Location) -> dict[str, str]:
    """By image id. An image with no votes has no label."""
    fix = "Each row should be 15 whole numbers: an index, the image's id, ten counts and three more. Download it again."
    lines = [line for line in _text(table).splitlines() if line.strip()]
    try:
        rows = np.loadtxt(lines, np.int64, ndmin=2) if lines else np.empty((0, 0), np.int64)
    except ValueError as error:
        raise InputError(f"{table} cannot be read: {str(error).partition(';')[0].rstrip('.')}. {fix}") from error
    if rows.shape[1] != 15:
        raise InputError(f"{table} has {rows.shape[1]} columns. {fix}")
    votes = rows[:, 2:12]
    each = zip(rows[:, 1].tolist(), (votes @ SCORES).tolist(), votes.sum(axis=1).tolist(), strict=True)
    return {str(number): repr(total / count) if count else "" for number, total, count in each}


def _text(file: Location) -> str:
    return file.read().decode("utf-8-sig", errors="replace")
