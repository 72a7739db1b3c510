"""What a sweep's trials show: the best, the Pareto front, and which parameters mattered."""

from collections.abc import Mapping, Sequence
from typing import Any

from affectlab.target import direction

Trial = Mapping[str, Any]  # `number`, `params`, `state` and `val`, and `fold` where there are several


def merit(objectives: Sequence[str], val: Mapping[str, float]) -> list[float]:
    """The first metric picks the winner. The others break ties, and then the loss does."""
    return [direction(metric) * val[metric] for metric in (*objectives, "loss")]


def ranked_by_fold(trials: Sequence[Trial], objectives: Sequence[str]) -> list[list[Trial]]:
    """Each fold's complete trials, the best first. Scores of two folds are on different rows, and never compared."""
    folds: dict[int, list[Trial]] = {}
    for trial in trials:
        if trial["state"] == "COMPLETE":
            folds.setdefault(trial.get("fold", 0), []).append(trial)
    return [sorted(folds[at], key=lambda one: merit(objectives, one["val"]), reverse=True) for at in sorted(folds)]


def leaders(trials: Sequence[Trial], objectives: Sequence[str], most: int) -> list[Trial]:
    """The best few, or each fold's winner."""
    folds = ranked_by_fold(trials, objectives)
    return folds[0][:most] if len(folds) == 1 else [ranked[0] for ranked in folds]


def pareto_front(trials: Sequence[Trial], objectives: Sequence[str]) -> list[Trial]:
    """The trials that no other of their fold equals or beats in every objective. Of equals, the better ranked stays."""
    front: list[Trial] = []
    for ranked in ranked_by_fold(trials, objectives):
        kept: list[list[float]] = []
        for trial in ranked:  # in this order, only an earlier trial can beat a later one
            its = merit(objectives, trial["val"])[:-1]
            if not any(all(theirs >= ours for theirs, ours in zip(other, its, strict=True)) for other in kept):
                kept.append(its)
                front.append(trial)
    return front
