"""Turning a stored picture the way that its display matrix says, as phones ask."""

from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Orientation:
    transposed: bool = False
    across: int = 1  # -1 if, after any transposing, left and right are swapped
    down: int = 1

    @staticmethod
    def of(frame: av.VideoFrame) -> "Orientation":
        """To the nearest quarter turn."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return Orientation()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
        transposed = abs(b) > abs(a)
        across, down = (c, b) if transposed else (a, d)
        return Orientation(transposed, -1 if across < 0 else 1, -1 if down < 0 else 1)

    def turned(self, size: tuple[int, int]) -> tuple[int, int]:
        """A displayed size as it is stored, or the reverse."""
        return (size[1], size[0]) if self.transposed else size

    def upright(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return (picture.swapaxes(0, 1) if self.transposed else picture)[:: self.down, :: self.across]
