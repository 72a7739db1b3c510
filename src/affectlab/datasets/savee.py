"""SAVEE (Haq and Jackson): four speakers' sound, video or both."""

import re

from affectlab.config.schema import DataConfig
from affectlab.datasets import acted
from affectlab.datasets.recordings import Dataset
from affectlab.storage import Location

# `DC/a01.wav`, `DC/a1.avi`, or `DC_a01.wav` in a flat copy.
NAME = re.compile(r"/(DC|JE|JK|KL)[/_](sa|su|[adfhn])(\d+)\.\w+$", re.IGNORECASE)
EMOTIONS = {code if code[0] == "s" else code[0]: name for code, name in acted.EMOTIONS.items()} | {"n": acted.NEUTRAL}


def find(path: Location) -> Location | None:
    return acted.find(path, _take)


def read(root: Location, config: DataConfig) -> Dataset:
    return acted.read(root, config, "SAVEE", _take)


def _take(file: Location) -> acted.Take | None:
    if not (match := NAME.search(file.path)):
        return None
    speaker, code = match[1].upper(), match[2].lower()
    return acted.Take(f"{speaker}_{code}{int(match[3]):02d}", speaker, {"label": EMOTIONS[code]})
