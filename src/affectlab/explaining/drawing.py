"""The panels that explanations are drawn with. Users' text is never read as mathematics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

BLUE, ORANGE = "#1f5fa8", "#c8651b"


def titled(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    return figure


def overlay(axes: Axes, image: NDArray[Any] | None, saliency: ArrayLike | None, title: str) -> None:
    extent = (0.0, 1.0, 0.0, 1.0)
    if image is not None:
        axes.imshow(image, extent=extent)
    if saliency is not None:
        alpha = 1 if image is None else 0.5
        axes.imshow(saliency, "inferno", extent=extent, interpolation="bilinear", alpha=alpha, vmin=0)
    axes.set_title(title, fontsize=9)
    axes.set_axis_off()


def weight_bars(axes: Axes, weights: Mapping[str, float | list[float]], label: str) -> None:
    """A list is drawn as its mean and SD. The dashed line is where equal weights would be."""
    means, spreads = ([float(of(its)) for its in weights.values()] for of in (np.mean, np.std))
    axes.bar(range(len(means)), means, yerr=spreads if any(spreads) else None, color=BLUE)
    axes.set_xticks(range(len(means)), list(weights), rotation=90 if len(means) > 20 else 0, parse_math=False)
    axes.axhline(float(np.mean(means)), color="grey", linewidth=0.8, linestyle="--")
    axes.set(ylabel=label, ylim=(0, None))
