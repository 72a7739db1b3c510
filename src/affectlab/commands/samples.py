"""One sample, given as files on the command line."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from affectlab.datasets.recordings import Recording, Skipped, Source
from affectlab.engine.decoding import decode_recording
from affectlab.errors import InputError, some
from affectlab.media import span_of
from affectlab.storage import Location
from affectlab.tracking.bundle import Bundle

Given = str | float | os.PathLike[str]  # a file, or the seconds of `start`, `end` or an input's `_offset`


def decode_sample(bundle: Bundle, given: Mapping[str, Given]) -> tuple[tuple[int, ...], dict[str, NDArray[Any]]]:
    """The windows that it has, and their samples by input."""
    texts = {name: str(value) for name, value in given.items()}
    files = [name for name in texts if name not in ("start", "end") and not name.endswith("_offset")]
    if set(files) != set(bundle.inputs):
        wanted = " ".join(f"{name}=FILE" for name in bundle.inputs)
        raise InputError(f"{bundle.name} takes {some(bundle.inputs)}, not {some(files) or 'nothing'}. Give {wanted}.")
    sources = {name: Source(Location.of(texts[name]), span=span_of(texts, name)) for name in files}
    outcome, arrays = decode_recording(bundle.recipe.workload.inputs(bundle.recipe.config), Recording("", sources))
    if isinstance(outcome, Skipped):
        raise InputError(f"{outcome.path} cannot be used: {outcome.reason}.")
    return outcome.windows, arrays
