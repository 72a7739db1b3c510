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
    weights = by_name([one["modality_weights"] for one in explanations])
    curves = [one["engagement_over_time"] for one in explanations if "engagement_over_time" in one]
    bars, time = figure.subplots(1, 2, width_ratios=(1, 2))
    if weights:
        weight_bars(bars, weights, "Weight in the fusion")
    else:
        _absent(bars, "A concatenation has no weights")
    if curves:
        _engagement(time, curves)
    else:
        _absent(time, "This model has no engagement")


def _absent(axes: Axes, reason: str) -> None:
    axes.text(0.5, 0.5, reason, color="grey", ha="center")
    axes.set_axis_off()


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
