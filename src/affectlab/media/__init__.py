"""Files to arrays. The same decoder serves training, `predict` and the endpoint."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

INPUTS = ("image", "video", "depth", "skeleton", "audio", "midi", "eeg", "gsr", "ppg", "context")
STILL = ("image", "context")  # no time axis to cut into windows


class Decoder(Protocol):
    """A frozen dataclass, whose `repr` and source code make its cache key."""

    @property
    def personal(self) -> bool:
        """Whether a sample gives away who was recorded, as signals, speech and faces do."""

    @property
    def max_bytes(self) -> int: ...

    def __call__(self, content: bytes | NDArray[Any]) -> NDArray[Any]:
        """A file's bytes, or an array from a packed benchmark, as (samples, ...). Raises `UnreadableError`."""
