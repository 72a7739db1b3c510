"""Accuracy by the length of a piece: the paper's Fig. 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from affectlab.explaining.drawing import BLUE, titled

BINS = 5
STEPS = (0.5, 1, 2, 5, 10, 15, 30, 60)  # seconds; the last is the paper's
MOSTLY = 0.9  # of the pieces, which the bins must reach


def by_length(pieces: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Up to five bins of a round length, of which the last is open, each with Wilson's 95% interval.

    A piece has its `length` in seconds and whether the answer was `right`.
    """
    from scipy.stats import binomtest

    seconds, right = np.array([(one["length"], one["right"]) for one in pieces], float).T
    step = next((one for one in STEPS if one * BINS >= np.quantile(seconds, MOSTLY)), STEPS[-1])
    bins, rows = (np.ceil(np.round(seconds, 3) / step) - 1).clip(0, BINS - 1), []
    for at in np.unique(bins).tolist():
        marks = right[bins == at]
        interval = binomtest(int(marks.sum()), len(marks)).proportion_ci(method="wilson")
        name = f"over {at * step:g} s" if at == BINS - 1 else f"{at * step:g} to {(at + 1) * step:g} s"
        rows.append(
            {"bin": name, "count": len(marks), "accuracy": float(marks.mean()), "interval": list(map(float, interval))}
        )
    return rows


def draw_lengths(pieces: Sequence[Mapping[str, Any]], title: str) -> Figure:
    figure, rows = titled(title, 6.5, 4), by_length(pieces)
    axes = figure.subplots()
    accuracy, intervals = (np.array([row[name] for row in rows]) for name in ("accuracy", "interval"))
    axes.errorbar(range(len(rows)), accuracy, np.abs(intervals.T - accuracy), marker="o", capsize=4, color=BLUE)
    axes.set_xticks(range(len(rows)), [f"{row['bin']}\nn = {row['count']:,}" for row in rows], fontsize=8)
    axes.set(xlabel="Length of the piece", ylabel="Accuracy, with its 95% interval", ylim=(0, 1.02))
    axes.set_xlim(-0.5, len(rows) - 0.5)
    return figure
