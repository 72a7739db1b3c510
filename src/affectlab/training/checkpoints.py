"""The state that an interrupted stage resumes from."""

from __future__ import annotations

import io
import pickle
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from affectlab.storage import Location

FORMAT = 1
MAX_SHARE_OF_TIME = 0.1


@dataclass
class Checkpoint:
    """Epochs can take milliseconds, so one is saved only when enough work has gone by to be worth it."""

    file: Location
    min_seconds: float = 1.0
    _saved_at: float = field(default_factory=time.monotonic)
    _took: float = 0.0

    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= max(self.min_seconds, self._took / MAX_SHARE_OF_TIME)

    def save(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        with self.file.writing() as stream:
            torch.save({"format": FORMAT, **state}, stream)
        self._saved_at = time.monotonic()
        self._took = self._saved_at - started if self.min_seconds else 0.0

    def load(self) -> dict[str, Any] | None:
        """None where there is none or it is damaged: the stage then starts again, and ends at the same weights."""
        try:
            state: dict[str, Any] = torch.load(io.BytesIO(self.file.read()), "cpu", weights_only=True)
        except (FileNotFoundError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
            return None
        return state if state["format"] == FORMAT else None
