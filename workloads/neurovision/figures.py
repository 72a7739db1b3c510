"""Explanations as pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from affectlab.explaining.drawing import overlay, titled, weight_bars
from affectlab.explaining.summaries import by_name

from .config import FACES

Picture = tuple[NDArray[Any] | None, Any, str]  # a face, its saliency, and a title


def draw(explained: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], title: str) -> Figure:
    """`arrays` is the window that was explained."""
    pictures: list[Picture] = []
    for face in (arrays[name] for name in FACES if name in arrays):
        pictures += [(face, None, "The face, as the model gets it"), (face, explained["saliency"], explained["method"])]
    return _figure(title, pictures, explained.get("channel_weights", {}), "Channel weight")


def draw_summary(explanations: Sequence[Mapping[str, Any]], title: str) -> Figure:
    """It shows no one's face."""
    maps = [one["saliency"] for one in explanations if "saliency" in one]
    pictures: list[Picture] = (
        [(None, np.mean(maps, 0), f"Mean {explanations[0]['method']} over the crop")] if maps else []
    )
    weights = by_name([one.get("channel_weights", {}) for one in explanations])
    return _figure(title, pictures, weights, "Channel weight: mean and SD")


def _figure(title: str, pictures: Sequence[Picture], weights: Mapping[str, Any], label: str) -> Figure:
    widths = [3] * len(pictures) + [6] * bool(weights)
    figure = titled(title, max(sum(widths), 6), 3.6)
    panels = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
    for axes, picture in zip(panels, pictures, strict=False):
        overlay(axes, *picture)
    if weights:
        weight_bars(panels[-1], weights, label)
    return figure
