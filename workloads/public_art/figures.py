"""Explanations as pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from affectlab.explaining.drawing import BLUE, ORANGE, overlay, titled, weight_bars
from affectlab.explaining.summaries import by_name

from .behaviour import HIGH, LOW

SHOWN_FRAMES = 8


def draw(explained: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], title: str) -> Figure:
    """`arrays` is the clip that was explained."""
    if "video" not in arrays:
        return _figure(title, [explained])
    figure = titled(title, 11, 5)
    strip, charts = figure.subfigures(2, squeeze=False, height_ratios=(1, 2))[:, 0]
    frames = arrays["video"][np.linspace(0, len(arrays["video"]) - 1, SHOWN_FRAMES).round().astype(int)]
    for axes, frame in zip(strip.subplots(1, SHOWN_FRAMES), frames, strict=True):
        overlay(axes, frame, None, "")
    _charts(charts, [explained])
    return figure


def draw_summary(explanations: Sequence[Mapping[str, Any]], title: str) -> Figure:
    return _figure(title, explanations)


def _figure(title: str, explanations: Sequence[Mapping[str, Any]]) -> Figure:
    _charts(figure := titled(title, 11, 3.6), explanations)
    return figure


def _charts(figure: Figure | SubFigure, explanations: Sequence[Mapping[str, Any]]) -> None:
    effect = "Fall in log-odds" if "probabilities" in explanations[0] else "Fall in the value"
    labels = {"modality_weights": "Weight in the fusion", "modality_effects": f"{effect} without it"}
    bars = [name for name in labels if name in explanations[0]]
    curves = [one["engagement_over_time"] for one in explanations if "engagement_over_time" in one]
    widths = [1] * len(bars) + [1.8] * bool(curves)
    panels = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
    for axes, name in zip(panels, bars, strict=False):
        weight_bars(axes, by_name([one[name] for one in explanations]), labels[name])
    if curves:
        _engagement(panels[-1], curves)


def _engagement(axes: Axes, curves: Sequence[Mapping[str, Any]]) -> None:
    for curve in curves:
        axes.plot(curve["seconds"], curve["intensity"], color=BLUE, alpha=1 if len(curves) == 1 else 0.3)
    for edge in (LOW, HIGH):
        axes.axhline(edge, color="grey", linewidth=0.8, linestyle="--")
    axes.set(xlabel="Seconds into the clip", ylim=(0, 1))
    axes.set_ylabel("Engagement" if curves[0]["calibrated"] else "Engagement (uncalibrated)", color=BLUE)
    if len(curves) == 1:
        beside = axes.twinx()
        beside.plot(curves[0]["seconds"], curves[0]["weights"], color=ORANGE)
        beside.set_ylabel("Weight of the moment", color=ORANGE)
        beside.set_ylim(0, 1.1 * max(curves[0]["weights"]))
