"""The sections of a report on a sweep's search."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from affectlab.analysis import sweep_figures
from affectlab.analysis.dimensions import FEWEST_TRIALS, Dimension, dimensions, importances
from affectlab.analysis.pages import Block, Plot, Section, Table
from affectlab.analysis.tables import trial_table
from affectlab.analysis.trials import Trial, leaders, pareto_front
from affectlab.analysis.wording import counted, trial_counts

BEST, MOST_PAIRS, MOST_PARALLEL, MOST_RANKED, MOST_FOLDS = 5, 3, 8, 12, 5


def sweep_sections(space: Mapping[str, Any], trials: Sequence[Trial]) -> list[Section]:
    """`space` is as a sweep records it. Each fold has its own search, and so its own figures."""
    objectives = space["metrics"]
    folds = sorted({trial.get("fold", 0) for trial in trials})
    blocks: list[Block] = [f"{trial_counts(trials)}. Trials see only validation."]
    if best := leaders(trials, objectives, BEST):
        blocks.append(Table(*trial_table(best, objectives), "Each fold's winner." if len(folds) > 1 else ""))
    if len(folds) > MOST_FOLDS:
        blocks.append(f"The searches of the first {MOST_FOLDS} of {len(folds)} folds are drawn.")
    header, rows = trial_table(trials, objectives)
    rows = [[*row, trial["state"].lower(), trial.get("error")] for row, trial in zip(rows, trials, strict=True)]
    blocks.append(Table([*header, "state", "error"], rows, "Every trial", folded=True))
    sections = [Section("Search", blocks)]
    for fold in folds[:MOST_FOLDS]:
        scored = [trial for trial in trials if trial.get("fold", 0) == fold and trial["val"]]
        of = f" of fold {fold}" if len(folds) > 1 else ""
        if scored:
            sections.append(Section(f"Pareto front{of}", _front(scored, objectives)))
            sections.append(Section(f"Parameters{of}", _parameters(space["parameters"], scored, objectives[0])))
    return sections


def _front(trials: Sequence[Trial], objectives: Sequence[str]) -> list[Block]:
    if len(objectives) < 2 or not (front := pareto_front(trials, objectives)):
        return []
    figure = sweep_figures.pareto([trial for trial in trials if trial["state"] == "COMPLETE"], front, objectives)
    caption = f"Pareto front: the {counted(len(front), 'trial')} that no other beats in every objective."
    return [
        Plot(figure, caption),
        Table(*trial_table(front, objectives), "Trials on the front", folded=len(front) > MOST_RANKED),
    ]


def _parameters(parameters: Mapping[str, Any], trials: Sequence[Trial], metric: str) -> list[Block]:
    scores = np.array([trial["val"][metric] for trial in trials])
    varied = dimensions(parameters, trials)
    blocks: list[Block] = [
        Plot(sweep_figures.history(trials, metric), "History. A pruned trial has the score at which it stopped.")
    ]
    if len(varied) == 1:
        blocks.append(Plot(sweep_figures.slices(varied[0], scores, metric), "The only parameter that varied."))
    if len(varied) < 2:
        return blocks
    if shares := importances(varied, scores.tolist(), metric):
        varied.sort(key=lambda one: -shares.get(one.key, 0))
        figure = sweep_figures.importance({one.title: shares.get(one.key, 0) for one in varied[:MOST_RANKED]})
        rough = " With so few trials it is a rough guide." if len(trials) < 10 * len(varied) else ""
        blocks.append(Plot(figure, f"Parameter importance: what sets the best trials apart.{rough}"))
    else:
        blocks.append(f"Parameter importance needs {FEWEST_TRIALS} trials, and scores that differ.")
    if pairs := [pair for pair in combinations(varied[:MOST_PARALLEL], 2) if _vary_together(*pair)]:
        pairs.sort(key=lambda pair: varied.index(pair[1]))
        caption = "Contours of the leading parameters, smoothed over the trials (dots). Yellow is best."
        blocks.append(Plot(sweep_figures.contours(pairs[:MOST_PAIRS], scores, metric), caption))
    lines = sweep_figures.parallel_coordinates(varied[:MOST_PARALLEL], scores, metric)
    which = "each trial" if len(trials) <= sweep_figures.MOST_LINES else "trials at even steps of rank"
    return [*blocks, Plot(lines, f"Parallel coordinates: a line for {which}. Yellow is best.")]


def _vary_together(first: Dimension, second: Dimension) -> bool:
    """A conditional parameter and its condition do not."""
    both = np.isfinite(first.places + second.places)
    return all(len(set(one.places[both])) > 1 for one in (first, second))
