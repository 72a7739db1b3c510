"""Scores for each group, and the bootstrap over groups: windows of one person are not independent."""

from typing import Any

import numpy as np
import pyarrow as pa

from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.tallies import tallies
from affectlab.analysis.uncertainty import Variance, from_seeds, parts_of, score_interval, total

RESAMPLES = 1000
MOST_RECORDED = 1000  # groups whose scores a run's record lists


def group_evidence(predictions: pa.Table) -> dict[str, Any]:
    """The fields `bootstrap` and `per_group` of a run, where its test rows allow them."""
    outcomes = Outcomes.of(predictions)
    listed = outcomes.units.kind == "group" and len(outcomes.units) <= MOST_RECORDED
    return {"bootstrap": bootstrap(outcomes)} | ({"per_group": group_scores(outcomes)} if listed else {})


def group_scores(outcomes: Outcomes, metrics: tuple[str, ...] = ()) -> dict[str, dict[str, float]]:
    """By group: its `samples`, and its scores as the mean over seeds. AUC is left out, being no sum over groups."""
    units = outcomes.units
    metrics = metrics or tuple(metric for metric in outcomes.target.metrics if metric != "auc")
    columns = {"samples": np.bincount(units.of_row).tolist()}
    for tally in tallies(outcomes, metrics, units.of_row, np.ones(len(outcomes))):
        columns |= {metric: scores.mean(0).tolist() for metric, scores in tally.score(tally.sums).items()}
    named = sorted((name, at) for at, name in enumerate(units.names.to_pylist()))
    return {name: {column: columns[column][at] for column in ("samples", *metrics)} for name, at in named}


def bootstrap(outcomes: Outcomes, metrics: tuple[str, ...] = ()) -> dict[str, Any]:
    """`{"unit", "units", "scores", "intervals"}`: by metric, the score over all rows and its ends. One unit gives none.

    Percentiles of a few groups are too narrow, so the resamples give the standard error and Student's t the width.
    """
    units, metrics = outcomes.units, metrics or outcomes.target.metrics
    described: dict[str, Any] = {"unit": units.kind, "units": len(units), "scores": {}, "intervals": {}}
    if len(units) < 2:
        return described
    parts = parts_of(units)
    sizes = np.bincount(parts)
    # Kish's count: groups of unequal size tell less than as many equal ones.
    freedom = max(float(sizes.sum() ** 2 / np.square(sizes).sum()) - 1, 1)
    scale = 1 + 1 / freedom
    draws = np.random.default_rng(0).multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    pooled, intervals = {}, {}
    for tally in tallies(outcomes, metrics, parts, np.ones(len(outcomes))):
        scores = tally.score(tally.sums.sum(1))
        for metric, resampled in tally.score(draws.astype(np.float64) @ tally.sums).items():
            of_groups = Variance(scale * float(resampled.mean(0).var()), freedom)
            variance = total(of_groups, *from_seeds(scores[metric], resampled, scale))
            pooled[metric] = float(scores[metric].mean())
            intervals[metric] = score_interval(metric, pooled[metric], variance, len(units))
    return described | {
        field: {metric: its[metric] for metric in metrics}
        for field, its in (("scores", pooled), ("intervals", intervals))
    }
