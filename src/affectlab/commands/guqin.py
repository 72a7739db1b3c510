import math
import os
from typing import Any

import numpy as np

from affectlab.commands.figures import figure_file, write_figure
from affectlab.datasets.tables import read_table
from affectlab.errors import InputError, UnreadableError, some
from affectlab.explaining.guqin import draw
from affectlab.media.guqin import COLUMNS, curves, events, windows
from affectlab.storage import Location

Path = str | os.PathLike[str]


def guqin(table: Path, window: float = 10.0, out: Path | None = None) -> dict[str, Any]:
    """Six features of a table of guqin notes in each `window` of seconds, ranked by how much they vary.

    `out` names a file for their curves.
    """
    file, figure = Location.of(table), figure_file(out)
    if not 0 < window < math.inf:
        raise InputError(f"--window cannot be {window:g}. Give a number of seconds above 0.")
    if not file.is_file():
        raise InputError(f"{file} is not a file. Name a table with the columns {some(COLUMNS)}.")
    try:
        found = windows(events(read_table(file, COLUMNS, f"It needs {some(COLUMNS)}.")), window)
    except UnreadableError as error:
        raise InputError(f"{file} cannot be used: {error}.") from error
    variation = {name: float(np.nanstd(curve)) for name, curve in curves(found).items()}
    result = {
        "path": str(file),
        "notes": sum(one["notes"] for one in found),
        "variation": dict(sorted(variation.items(), key=lambda pair: -pair[1])),
        "windows": found,
        "warnings": [] if len(found) > 1 else ["The piece is one window long, so nothing varies. Lower --window."],
        "figure": figure and str(figure),
    }
    if figure:
        write_figure(draw(result, f"{file.name}: guqin features in windows of {window:g} s"), figure)
    return result
