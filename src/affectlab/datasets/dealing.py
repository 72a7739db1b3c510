"""Dealing whole units (subjects, stimuli, recordings or samples) into parts that have much the same mix of labels.

Units are ordered by a hash of the seed and their name, so the order of a manifest's rows changes nothing.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from affectlab.datasets.samples import Rows, Samples, Texts

REGRESSION_STRATA = 5


def label_strata(samples: Samples) -> Rows:
    if samples.target.classifies:
        return samples.labels
    first = samples.labels[:, 0]
    return np.digitize(first, np.quantile(first, np.linspace(0, 1, REGRESSION_STRATA + 1)[1:-1]))


def take(units: Texts, strata: Rows, fraction: float, seed: str) -> NDArray[np.bool_]:
    """Marks the rows of about `fraction` of the units: at least one of two or more, and a stratum's last one last."""
    unit_of_row, order, stratum = _ordered(units, strata, seed)
    wanted = min(max(round(fraction * len(order)), 1), len(order) - 1)
    _, first, sizes = np.unique(stratum, return_index=True, return_counts=True)
    rank, size = np.arange(len(order)) - np.repeat(first, sizes), np.repeat(sizes, sizes)
    position = (rank + 0.5) / size + (rank == size - 1)
    # Equal strata tie; the order among them is drawn, so that no class is always the first to give up a unit.
    ties = np.random.default_rng(list(hashlib.sha256(seed.encode()).digest())).random(len(order))
    return np.isin(unit_of_row, order[np.lexsort((ties, position))[:wanted]])


def deal(units: Texts, strata: Rows, parts: int, seed: str) -> Rows:
    """The part that each row belongs to. Parts differ by at most one unit."""
    unit_of_row, order, _ = _ordered(units, strata, seed)
    part = np.empty(len(order), np.int64)
    part[order] = np.arange(len(order)) % parts
    return part[unit_of_row]


def _ordered(units: Texts, strata: Rows, seed: str) -> tuple[Rows, Rows, Rows]:
    """Each row's unit; the units by stratum and then by hash; and their strata in that order."""
    numbers: dict[str, int] = {}
    unit_of_row = np.array([numbers.setdefault(unit, len(numbers)) for unit in units], np.int64)
    hashes = np.array([hashlib.sha256(f"{seed}/{unit}".encode()).digest()[:8] for unit in numbers])

    # A unit belongs to the stratum that most of its rows have.
    width = int(strata.max()) + 1
    pairs, counts = np.unique(unit_of_row * width + strata, return_counts=True)
    commonest_last = pairs[np.argsort(counts, kind="stable")]
    stratum = np.zeros(len(numbers), np.int64)
    stratum[commonest_last // width] = commonest_last % width

    order = np.lexsort((hashes, stratum))
    return unit_of_row, order, stratum[order]
