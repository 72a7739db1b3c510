"""A model's scores, always beside what one would score without looking at the input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from affectlab.analysis.groups import group_evidence
from affectlab.analysis.predictions import prediction_table
from affectlab.datasets.samples import Rows, Samples
from affectlab.datasets.splits import Fold
from affectlab.target import Target
from affectlab.training.metrics import Scores, score, score_each_output, score_readouts


def score_fold(samples: Samples, fold: Fold, outputs: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """`outputs` has the predictions for the fold's "val" and "test" rows."""
    target, rows = samples.target_of(fold.train), {side: getattr(fold, side) for side in outputs}
    labels = {side: samples.labels[rows[side]] for side in outputs}
    scores: dict[str, Any] = {
        "metrics": {side: score(target, labels[side], outputs[side]) for side in outputs},
        "baseline": {side: majority_score(target, samples.labels[fold.train], labels[side]) for side in outputs},
    }
    if not target.classifies and len(target.names) > 1:
        scores["per_target"] = {side: score_each_output(target, labels[side], outputs[side]) for side in outputs}
    if target.readouts:
        scores["readouts"] = {
            side: score_readouts(target, samples.readouts[rows[side]], outputs[side]) for side in outputs
        }
        scores["uncalibrated"] = [name for name in target.readouts if name not in target.calibrated]
    trained_on = set(samples.stimuli[fold.train]) - {""}
    if any(not trained_on.isdisjoint(samples.stimuli[rows[side]]) for side in outputs):
        scores["stimulus_baseline"] = {side: _stimulus_score(samples, fold.train, rows[side]) for side in outputs}
    if "test" in outputs:
        scores |= group_evidence(fold_predictions(samples, fold, {"test": outputs["test"]}))
    return scores


def fold_predictions(samples: Samples, fold: Fold, outputs: Mapping[str, NDArray[Any]]) -> pa.Table:
    target, sides = samples.target_of(fold.train), {side: getattr(fold, side) for side in outputs}
    return pa.concat_tables(
        side_predictions(samples, rows, side, target, outputs[side], samples.labels[rows])
        for side, rows in sides.items()
    )


def side_predictions(
    samples: Samples, rows: Rows, side: str, target: Target, outputs: NDArray[Any], labels: NDArray[Any]
) -> pa.Table:
    groups = [group or None for group in samples.groups[rows]]
    leading: dict[str, Any] = {"id": samples.ids[rows].tolist(), "group": groups, "split": [side] * len(rows)}
    return prediction_table(target, leading, outputs, labels)


def split_table(samples: Samples, fold: Fold) -> pa.Table:
    sides = {"train": fold.train, "val": fold.val, "test": fold.test}
    ids = samples.ids[np.concatenate(list(sides.values()))].tolist()
    return pa.table({"id": ids, "split": [side for side, rows in sides.items() for _ in rows]})


def majority_score(target: Target, known: NDArray[Any], labels: NDArray[Any]) -> Scores:
    """Of always answering the commonest class, or the mean, of the `known` labels."""
    return score(target, labels, np.tile(_guess(target, known), (len(labels), 1)))


def _stimulus_score(samples: Samples, train: Rows, rows: Rows) -> Scores:
    """Of answering what the training viewers of the same stimulus said."""
    said: dict[str, list[int]] = {}
    for row in train.tolist():
        said.setdefault(samples.stimuli[row], []).append(row)
    guesses = {stimulus: _guess(samples.target, samples.labels[its]) for stimulus, its in said.items() if stimulus}
    otherwise = _guess(samples.target, samples.labels[train])
    outputs = np.array([guesses.get(stimulus, otherwise) for stimulus in samples.stimuli[rows]])
    return score(samples.target, samples.labels[rows], outputs)


def _guess(target: Target, labels: NDArray[Any]) -> NDArray[np.float64]:
    if not target.classifies:
        return np.asarray(labels.mean(0))
    counts = np.bincount(labels, minlength=len(target.names)) + 0.5  # so that an unseen class has a finite loss
    return np.asarray(np.log(counts / counts.sum()))
