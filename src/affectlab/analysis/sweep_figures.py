"""The figures of a sweep. Every score in them is on validation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from affectlab.analysis.dimensions import Dimension
from affectlab.analysis.figures import label, name_ticks, panels
from affectlab.analysis.outcomes import Floats
from affectlab.analysis.trials import Trial
from affectlab.analysis.wording import objective_title
from affectlab.explaining.drawing import BLUE, ORANGE
from affectlab.target import direction

GREY = "#9aa3b0"
MOST_LINES = 300
UNUSED = -0.12  # the place of a parameter whose condition was not met


def history(trials: Sequence[Trial], metric: str) -> Figure:
    figure, (axes,) = panels(5.6, 3)
    for state, marker, colour in (("PRUNED", "x", GREY), ("COMPLETE", "o", BLUE)):
        if its := [(trial["number"], trial["val"][metric]) for trial in trials if trial["state"] == state]:
            numbers, scores = np.array(its).T
            axes.scatter(numbers, scores, _dot(trials), colour, marker=marker, linewidths=0.8, label=state.lower())
    if its:
        best = direction(metric) * np.maximum.accumulate(direction(metric) * scores)
        axes.step([*numbers, trials[-1]["number"]], [*best, best[-1]], where="post", color=ORANGE, label="best so far")
    axes.set(
        xlabel="trial", ylabel=objective_title(metric), yscale=_scale([one["val"][metric] for one in trials], metric)
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(frameon=False, fontsize=9, loc="outside upper center", ncols=3)
    return figure


def importance(shares: Mapping[str, float]) -> Figure:
    figure, (axes,) = panels(4.6, min(1.2 + 0.36 * len(shares), 4))
    axes.bar_label(axes.barh(range(len(shares)), list(shares.values()), color=BLUE), fmt="%.2f", fontsize=9, padding=2)
    name_ticks(axes, "y", shares)
    axes.set(xlabel="importance", xlim=(0, 1.1))
    axes.invert_yaxis()
    return figure


def contours(pairs: Sequence[tuple[Dimension, Dimension]], scores: Floats, metric: str) -> Figure:
    """Each pair of parameters: the trials, over a smoothed score that is left blank far from any of them."""
    figure, every = panels(3.3 * len(pairs) + 0.9, 3, len(pairs))
    colours, norm = _colours(scores, metric)
    low, high = float(norm.inverse(0.0)), float(norm.inverse(1.0))
    grid = np.linspace(-0.06, 1.06, 60)
    for axes, pair in zip(every, pairs, strict=True):
        rows = np.flatnonzero(np.isfinite(pair[0].places + pair[1].places))
        rows = rows[np.argsort(direction(metric) * scores[rows])]
        reach = max(0.35 * max(len(rows), 1) ** -0.33, 0.04)
        near = []  # for each of the two, (grid, trials)
        for axis, one in zip("xy", pair, strict=True):
            apart = np.abs(grid[:, None] - one.places[rows])
            # An option says nothing of its neighbour in the list.
            near.append(
                1.0 * (apart <= 0.5 / (len(one.values) - 1)) if one.listed else np.exp(-0.5 * (apart / reach) ** 2)
            )
            getattr(axes, f"set_{axis}ticks")(list(one.ticks), [label(text, 16) for text in one.ticks.values()], size=8)
            getattr(axes, f"set_{axis}label")(label(one.title))
        if sum(map(len, pair[0].ticks.values())) > 30:
            axes.tick_params("x", labelrotation=20)
        weight = near[1] @ near[0].T
        smooth = np.ma.masked_where(weight < 0.1, near[1] * scores[rows].clip(low, high) @ near[0].T / weight.clip(0.1))
        axes.contourf(grid, grid, smooth, np.linspace(low, high, 13), cmap=colours, alpha=0.75, extend="both")
        x, y = (one.places[rows] for one in pair)
        dots = axes.scatter(
            x,
            y,
            s=_dot(rows),
            c=scores[rows],
            cmap=colours,
            norm=norm,
            edgecolors="w",
            linewidths=0.4,
            rasterized=len(rows) > 200,
        )
    figure.colorbar(dots, ax=every, label=objective_title(metric))
    return figure


def slices(only: Dimension, scores: Floats, metric: str) -> Figure:
    """The score against a single parameter."""
    figure, (axes,) = panels(4.6, 3)
    axes.scatter(only.places, scores, _dot(scores), BLUE)
    axes.set_xticks(list(only.ticks), [label(text, 16) for text in only.ticks.values()])
    axes.set(xlabel=label(only.title), ylabel=objective_title(metric), yscale=_scale(scores, metric))
    return figure


def parallel_coordinates(varied: Sequence[Dimension], scores: Floats, metric: str) -> Figure:
    """A line for each trial, the best on top. Of very many, an even sample by rank."""
    figure, (axes,) = panels(min(2.5 + 1.6 * len(varied), 11), 3.3)
    colours, norm = _colours(scores, metric)
    heights = np.nan_to_num(np.stack([*(one.places for one in varied), np.clip(norm(scores), 0, 1)], 1), nan=UNUSED)
    order = np.argsort(direction(metric) * scores)[:: -math.ceil(len(scores) / MOST_LINES)][::-1]
    points = np.stack(np.broadcast_arrays(np.arange(len(varied) + 1), heights[order]), -1)
    lines = LineCollection(
        list(points),
        array=scores[order],
        cmap=colours,
        norm=norm,
        linewidths=1 if len(scores) < 200 else 0.4,
        alpha=0.8,
    )
    axes.add_collection(lines)
    ticks = [one.ticks | ({UNUSED: "unused"} if np.isnan(one.places).any() else {}) for one in varied]
    ticks.append({place: f"{float(norm.inverse(place)):.3g}" for place in (0.0, 0.5, 1.0)})
    backing = {"facecolor": "w", "alpha": 0.8, "pad": 1, "linewidth": 0}
    for at, its in enumerate(ticks):
        axes.plot([at, at], [0, 1], color="k", linewidth=0.8)
        for place, text in its.items():
            axes.annotate(
                label(text), (at, place), (4, 0), textcoords="offset points", size=8, va="center", bbox=backing
            )
    titles = [*(label(one.title, 18) for one in varied), objective_title(metric)]
    axes.set_xticks(range(len(titles)), titles)
    axes.set(yticks=[], xlim=(-0.1, len(varied) + 0.4), ylim=(min(heights.min(), 0) - 0.05, 1.05))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def pareto(trials: Sequence[Trial], front: Sequence[Trial], objectives: Sequence[str]) -> Figure:
    """The first objective against each of the others. Trials on the front have their numbers, where they fit."""
    first, others = objectives[0], objectives[1:]
    figure, every = panels(min(4.8 * len(others), 11), 3.2, len(others))
    for axes, other in zip(every, others, strict=True):
        for its, colour in ((trials, GREY), (front, ORANGE)):
            points = np.array([(trial["val"][other], trial["val"][first]) for trial in its])
            axes.scatter(points[:, 0], points[:, 1], s=_dot(its), color=colour, zorder=2)
        if len(others) == 1:
            axes.step(*points.T, where="pre", color=ORANGE, linewidth=1, zorder=1)
        span = np.ptp([(trial["val"][other], trial["val"][first]) for trial in trials], axis=0)
        named: list[Floats] = []
        for trial, point in zip(front, points, strict=True):
            if all((np.abs(point - earlier) > 0.06 * span).any() for earlier in named):
                axes.annotate(str(trial["number"]), point, (3, 4), textcoords="offset points", size=8)
                named.append(point)
        scale = _scale([trial["val"][other] for trial in trials], other)
        axes.set(xlabel=objective_title(other), ylabel=objective_title(first), xscale=scale)
    return figure


def _colours(scores: Floats, metric: str) -> tuple[str, Normalize]:
    """Yellow is best. The worst tenth share one colour, so that a trial which diverged does not flatten the rest."""
    low, high = np.quantile(scores, (0.1, 1) if direction(metric) > 0 else (0, 0.9), method="nearest")
    low, high = (low, high) if low < high else (scores.min() - 1e-3, scores.max() + 1e-3)
    return "viridis" if direction(metric) > 0 else "viridis_r", Normalize(low, high)


def _scale(values: Sequence[float] | Floats, metric: str) -> str:
    wide = direction(metric) < 0 and 0 < 100 * min(values) < max(values)
    return "log" if wide else "linear"


def _dot(points: Sequence[object] | np.ndarray) -> float:
    return 24 if len(points) < 100 else 8
