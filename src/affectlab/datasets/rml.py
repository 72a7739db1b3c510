"""The RML emotion database (Wang and Guan): eight speakers' videos with sound, some in several languages."""

import re

from affectlab.config.schema import DataConfig
from affectlab.datasets import acted
from affectlab.datasets.recordings import Dataset
from affectlab.storage import Location

# `s1/an1.avi`, with any folders of languages between them.
NAME = re.compile(rf".*/((s\d+)/(?:[^/]+/){{0,2}}({'|'.join(acted.EMOTIONS)})[^/]*)\.(?:avi|wav)", re.IGNORECASE)


def find(path: Location) -> Location | None:
    return acted.find(path, _take)


def read(root: Location, config: DataConfig) -> Dataset:
    return acted.read(root, config, "RML", _take)


def _take(file: Location) -> acted.Take | None:
    match = NAME.fullmatch(file.path)
    return match and acted.Take(match[1], match[2].lower(), {"label": acted.EMOTIONS[match[3].lower()]})
