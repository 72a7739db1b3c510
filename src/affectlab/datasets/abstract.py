"""Abstract paintings (Machajdik and Hanbury, 2010): 280 images with votes. The label is the emotion with the most."""

from affectlab.config.schema import DataConfig
from affectlab.datasets.recordings import Dataset, Recording, Skipped, Source
from affectlab.datasets.tables import read_table
from affectlab.errors import InputError
from affectlab.storage import Location

VOTES = "ABSTRACT_groundTruth.csv"
EMOTIONS = ("amusement", "anger", "awe", "contentment", "disgust", "excitement", "fear", "sadness")
SPELLINGS = {"content": "contentment", "sad": "sadness"}


def find(path: Location) -> Location | None:
    return path.parent if path.name == VOTES else path if (path / VOTES).is_file() else None


def read(root: Location, config: DataConfig) -> Dataset:
    headers = [spelt for name in (*EMOTIONS, *SPELLINGS) for spelt in (name, f"'{name}'")]  # the original has quotes
    recordings, excluded = [], []
    for row in read_table(root / VOTES, headers, "It should count votes for eight emotions. Download it again."):
        cells = {SPELLINGS.get(column.strip("'"), column.strip("'")): cell for column, cell in row.items()}
        name = next(iter(cells.values())).strip("'")
        try:
            votes = {emotion: float(cells[emotion]) for emotion in EMOTIONS}
        except (KeyError, ValueError) as error:
            raise InputError(f"{root / VOTES} does not count eight emotions for {name}. Download it again.") from error
        winners = [emotion for emotion, count in votes.items() if count == max(votes.values())]
        if len(winners) > 1:
            excluded.append(Skipped(str(root / name), "its votes tie for first place"))
        else:
            recordings.append(Recording(name, {"image": Source(root / name)}, {"label": winners[0]}))
    return Dataset(str(root), "abstract", recordings, excluded, task="classification")
