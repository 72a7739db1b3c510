"""Numbers that each explanation has, over many of them."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any


def by_name(each: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """The values that the samples have for each name."""
    names = {name: None for one in each for name in one}
    return {name: its for name in names if (its := [one[name] for one in each if one.get(name) is not None])}


def mean_and_sd(each: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    return {
        name: {"mean": fmean(its), "sd": stdev(its) if len(its) > 1 else None, "count": len(its)}
        for name, its in by_name(each).items()
    }
