"""What a model predicts, and which metrics can judge it."""

from dataclasses import dataclass
from typing import Any, Literal

Task = Literal["classification", "regression"]

METRICS: dict[Task, tuple[str, ...]] = {  # the first is the default for choosing an epoch or a trial
    "classification": ("accuracy", "uar", "precision", "macro_f1", "kappa", "mcc", "auc", "loss"),
    "regression": ("mse", "mae", "pcc", "ccc", "loss"),
}
COSTS = {"latency": "ms", "size": "MB"}  # what a sweep may weigh against a metric, with the unit
_NAMES = ("names", "readouts", "calibrated")


def direction(metric: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if metric in ("loss", "mse", "mae", *COSTS) else 1


@dataclass(frozen=True)
class Target:
    task: Task
    names: tuple[str, ...]  # one for each output: the classes, or the columns that are regressed
    readouts: tuple[str, ...] = ()  # numbers that the model gives beside those, and which follow them in its outputs
    calibrated: tuple[str, ...] = ()  # the readouts that training rows had labels for

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @property
    def metrics(self) -> tuple[str, ...]:
        return METRICS[self.task]

    def to_json(self) -> dict[str, Any]:
        return {"task": self.task, **{name: list(getattr(self, name)) for name in _NAMES}}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Target":
        return Target(stored["task"], *(tuple(stored[name]) for name in _NAMES))
