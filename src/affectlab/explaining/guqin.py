"""The curves of a guqin piece's six features."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from affectlab.explaining.drawing import BLUE, titled
from affectlab.media.guqin import curves

LABELS = {
    "modulation": "Modulation: distance from the piece's scale",
    "leaps": "Share of leaps of a fifth or more",
    "tempo": "Tempo, against the fastest window's",
    "glissando": "Share of glissandi",
    "compound": "Share of compound fingerings",
    "timbre": "Timbre: mix of open, stopped and harmonic",
}


def draw(result: Mapping[str, Any], title: str) -> Figure:
    """`result` is what `affectlab.guqin` returns. The feature that varies most comes first, and all share one scale."""
    figure, values = titled(title, 11, 5.5), curves(result["windows"])
    times = [(window["start"] + window["end"]) / 2 for window in result["windows"]]
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, (name, spread) in zip(panels.flat, result["variation"].items(), strict=True):
        axes.plot(times, values[name], marker=".", color=BLUE)
        axes.set_title(f"{LABELS[name]}\nSD {spread:.3f}", fontsize=9)
        axes.set_ylim(-0.04, 1.04)
    figure.supxlabel("Seconds", fontsize=10)
    return figure
