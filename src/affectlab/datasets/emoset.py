"""EmoSet-118K (Yang et al., 2023): images listed by train.json, val.json and test.json."""

from typing import Any

from affectlab.config.schema import DataConfig
from affectlab.datasets.recordings import Dataset, Recording, Source
from affectlab.errors import InputError
from affectlab.media.image import SUFFIXES
from affectlab.storage import Location

EMOTIONS = ("amusement", "awe", "contentment", "excitement", "anger", "disgust", "fear", "sadness")  # by index
SPLITS = ("train", "val", "test")


def find(path: Location) -> Location | None:
    listed = any((path / f"{split}.json").is_file() for split in SPLITS)
    return path if listed and (path / "image").is_folder() else None


def read(root: Location, config: DataConfig) -> Dataset:
    recordings = []
    for split in SPLITS:
        listing = root / f"{split}.json"
        try:
            recordings += [_recording(root, row, split) for row in listing.read_json_or([])]
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(
                f"{listing} is not a list of [emotion, image path, annotation path] rows. Download it again."
            ) from error
    return Dataset(str(root), "emoset", recordings, task="classification", official_split=True)


def _recording(root: Location, row: list[Any], split: str) -> Recording:
    # The download has three fields to a row and its README four, so the image is known by its suffix.
    (image,) = (field for field in row if str(field).lower().endswith(SUFFIXES))
    emotion = EMOTIONS[row[0]] if isinstance(row[0], int) else row[0]
    return Recording(image, {"image": Source(Location.of(image, root))}, {"label": emotion}, split=split)
