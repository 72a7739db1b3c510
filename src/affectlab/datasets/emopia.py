"""EMOPIA (Hung, Ching, Doh, Kim, Nam and Yang, 2021): piano clips as MIDI, in four quadrants of valence and arousal."""

import re
from posixpath import splitext

from affectlab.config.schema import DataConfig
from affectlab.datasets.downloads import fit_split
from affectlab.datasets.recordings import Dataset, Recording, Skipped, Source
from affectlab.datasets.tables import table_rows
from affectlab.errors import InputError
from affectlab.media.midi import SUFFIXES
from affectlab.storage import Location, hidden

NAME = re.compile(r"Q([1-4])_(.+)_\d+\.midi?", re.IGNORECASE)  # a song's YouTube id may hold underscores
QUADRANTS = {"1": ("high", "high"), "2": ("low", "high"), "3": ("low", "low"), "4": ("high", "low")}
FIX = "Download it again."


def find(path: Location) -> Location | None:
    folder = path / "midis"
    return path if folder.is_folder() and any(NAME.fullmatch(info.base_name) for info in folder.listing()) else None


def read(root: Location, config: DataConfig) -> Dataset:
    labels = dict(_cells(root / "label.csv", "id", "4q"))
    lists = {split: _cells(root / f"split/{split}_clip.csv", "clip_name") for split in ("train", "val", "test")}
    splits = {splitext(name)[0]: split for split, rows in lists.items() for (name,) in rows}
    recordings, excluded = [], []
    for info in (root / "midis").listing():
        file, name = root / "midis" / info.base_name, splitext(info.base_name)[0]
        if file.suffix not in SUFFIXES or hidden(file.name):
            continue
        if not (match := NAME.fullmatch(file.name)):
            excluded.append(Skipped(str(file), "it is not named as the clips of EMOPIA are"))
        elif splits and name not in splits and config.split == "auto":
            excluded.append(Skipped(str(file), "it is in none of the split's lists"))
        elif (quadrant := labels.get(name) or match[1]) not in QUADRANTS:
            raise InputError(f"{root / 'label.csv'} gives {name} the quadrant `{quadrant}`. Write 1, 2, 3 or 4.")
        else:
            valence, arousal = QUADRANTS[quadrant]
            columns = {"label": f"Q{quadrant}", "valence": valence, "arousal": arousal}
            recordings.append(Recording(name, {"midi": Source(file)}, columns, match[2], split=splits.get(name, "")))
    if not splits:
        return Dataset(str(root), "emopia", recordings, excluded, "classification")
    official = Dataset(
        str(root), "emopia", recordings, excluded, "classification", True, split_name="EMOPIA's own split"
    )
    return fit_split(official, config)


def _cells(file: Location, *columns: str) -> list[list[str]]:
    """None of a table that is absent."""
    fix = f"It should have {' and '.join(columns)}. {FIX}"
    try:
        rows = table_rows(file, columns, fix) if file.is_file() else ()
        return [[row[name] for name in columns] for row in rows]
    except KeyError as error:
        raise InputError(f"{file} has no column {error.args[0]}. {fix}") from error
