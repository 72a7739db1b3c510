"""Where a model goes wrong: confusions, classes, calibration and the worst rows. Seeds are pooled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from affectlab.analysis.outcomes import Codes, Floats, Outcomes

BINS = 10


def confusion(outcomes: Outcomes) -> Codes:
    """(label, prediction) counts, summed over seeds."""
    width = len(outcomes.target.names)
    return np.bincount((outcomes.labels * width + outcomes.predicted).ravel(), minlength=width**2).reshape(width, width)


def class_scores(outcomes: Outcomes) -> list[dict[str, Any]]:
    """A score is None where it has no rows to be a share of."""
    matrix, names = confusion(outcomes), outcomes.target.names
    right, actual, claimed = matrix.diagonal().tolist(), matrix.sum(1).tolist(), matrix.sum(0).tolist()
    wrong = matrix - np.diag(right)
    return [
        {
            "class": name,
            "samples": actual[at] // len(outcomes.order),
            "recall": right[at] / actual[at] if actual[at] else None,
            "precision": right[at] / claimed[at] if claimed[at] else None,
            "f1": 2 * right[at] / (actual[at] + claimed[at]) if actual[at] + claimed[at] else None,
            "most often taken for": names[wrong[at].argmax()] if wrong[at].any() else None,
        }
        for at, name in enumerate(names)
    ]


@dataclass(frozen=True, eq=False)
class Reliability:
    """For each tenth of the range of confidence that has any answers."""

    confidence: Floats
    accuracy: Floats
    share: Floats

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(self.share @ np.abs(self.accuracy - self.confidence))


def reliability(outcomes: Outcomes) -> Reliability:
    confidence, right = outcomes.probability_of(outcomes.predicted).ravel(), outcomes.predicted == outcomes.labels
    bins = (confidence * BINS).astype(np.int64).clip(max=BINS - 1)
    counts, sure, hits = (np.bincount(bins, weights) for weights in (None, confidence, right.ravel()))
    used = counts > 0
    return Reliability(sure[used] / counts[used], hits[used] / counts[used], counts[used] / counts.sum())


def worst_errors(outcomes: Outcomes, most: int = 20) -> list[dict[str, Any]]:
    """The rows that are furthest off on average over seeds, and of each recording only its worst."""
    names, labels, predicted = outcomes.target.names, outcomes.labels, outcomes.predicted
    if outcomes.target.classifies:
        given = outcomes.probability_of(labels).mean(0)
        wrong = np.flatnonzero((predicted != labels).mean(0) > 0.5)
        ranked = wrong[np.argsort(given[wrong], kind="stable")]
    else:
        off = np.abs(predicted.mean(0) - labels) / np.where(labels.std(0) > 0, labels.std(0), 1)
        ranked = np.argsort(-off.mean(1), kind="stable")
    ids, groups = outcomes.column("id"), outcomes.column("group")
    worst = ranked[np.sort(np.unique(outcomes.recordings.of_row[ranked], return_index=True)[1])[:most]]

    def answers(row: int) -> dict[str, Any]:
        if outcomes.target.classifies:
            commonest = names[np.bincount(predicted[:, row]).argmax()]
            return {"label": names[labels[row]], "prediction": commonest, "probability of the label": float(given[row])}
        pairs = (("label", labels[row]), ("prediction", predicted[:, row].mean(0)))
        return {
            f"{kind} {name}" if len(names) > 1 else kind: float(its[at])
            for at, name in enumerate(names)
            for kind, its in pairs
        }

    return [{"id": ids[row].as_py(), "group": groups[row].as_py()} | answers(row) for row in worst.tolist()]
