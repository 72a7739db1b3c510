"""NumPy's `.npy` files, of numbers only."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.errors import UnreadableError

NPY = b"\x93NUMPY"


def open_array(file: bytes | Path) -> NDArray[Any]:
    """A file on disk is mapped, so that only the parts in use are read."""
    try:
        values = np.load(io.BytesIO(file)) if isinstance(file, bytes) else np.load(file, mmap_mode="r")
    except Exception as error:  # NumPy raises whatever parsing the header runs into
        raise UnreadableError("it is not a whole NumPy array of numbers. Save it again with numpy.save") from error
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu" or not values.size:
        raise UnreadableError("it holds no array of numbers. Save one with numpy.save")
    return values
