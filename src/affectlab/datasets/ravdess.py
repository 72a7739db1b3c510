"""RAVDESS (Livingstone and Russo, 2018): 24 actors' speech and song, as sound, video or both."""

import re

from affectlab.config.schema import DataConfig
from affectlab.datasets import acted
from affectlab.datasets.recordings import Dataset
from affectlab.storage import Location

# The first field is 01 for video with sound, 02 for the same without, and 03 for sound. Files are met in that order.
NAME = re.compile(r"0[123]-(0([12])-0([1-8])-0([12])-0([12])-0[12]-(\d\d))\.\w+")
EMOTIONS = (acted.NEUTRAL, acted.CALM, *(acted.EMOTIONS[code] for code in ("ha", "sa", "an", "fe", "di", "su")))


def find(path: Location) -> Location | None:
    return acted.find(path, _take)


def read(root: Location, config: DataConfig) -> Dataset:
    return acted.read(root, config, "RAVDESS", _take)


def _take(file: Location) -> acted.Take | None:
    if not (match := NAME.fullmatch(file.name)):
        return None
    name, channel, emotion, intensity, statement, actor = match.groups()
    columns = {
        "label": EMOTIONS[int(emotion) - 1],
        "channel": "speech" if channel == "1" else "song",
        "intensity": "normal" if intensity == "1" else "strong",
        "statement": statement,
    }
    return acted.Take(name, f"Actor_{actor}", columns)
