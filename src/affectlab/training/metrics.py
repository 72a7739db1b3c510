"""Scores from gathered predictions. They run after every epoch of every trial, so they use NumPy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.target import Target

Scores = dict[str, float]


def score(target: Target, labels: NDArray[Any], outputs: NDArray[Any]) -> Scores:
    """`outputs` begin with (rows, classes) log-probabilities, or (rows, outputs) values."""
    outputs = outputs[:, : len(target.names)].astype(np.float64)
    if target.classifies:
        return _classification(labels, outputs)
    scores = {name: float(values.mean()) for name, values in _regression(labels, outputs).items()}
    return scores | {"loss": scores["mse"]}


def score_each_output(target: Target, labels: NDArray[Any], outputs: NDArray[Any]) -> dict[str, Scores]:
    scores = _regression(labels, outputs[:, : len(target.names)].astype(np.float64))
    return {name: {metric: float(scores[metric][at]) for metric in scores} for at, name in enumerate(target.names)}


def score_readouts(target: Target, labels: NDArray[Any], outputs: NDArray[Any]) -> dict[str, Scores]:
    """Of the calibrated ones, each over the rows that have its label."""
    scores: dict[str, Scores] = {}
    for at, name in enumerate(target.readouts):
        if name in target.calibrated and (rows := np.isfinite(labels[:, at])).any():
            values = outputs[rows, len(target.names) + at, None]
            scores |= score_each_output(Target("regression", (name,)), labels[rows, at, None].astype(float), values)
    return scores


def _classification(labels: NDArray[Any], log_probabilities: NDArray[np.float64]) -> Scores:
    classes = log_probabilities.shape[1]
    predicted = log_probabilities.argmax(axis=1)
    right = np.bincount(labels[predicted == labels], minlength=classes)
    actual, claimed = np.bincount(labels, minlength=classes), np.bincount(predicted, minlength=classes)
    occurs, involved = actual > 0, actual + claimed > 0
    accuracy, chance = right.sum() / len(labels), (actual * claimed).sum() / len(labels) ** 2
    spread = np.prod([1 - np.square(counts / len(labels)).sum() for counts in (actual, claimed)])
    return {
        "accuracy": float(accuracy),
        "uar": float((right[occurs] / actual[occurs]).mean()),
        "precision": float((right / claimed.clip(1))[involved].mean()),
        "macro_f1": float((2 * right[involved] / (actual + claimed)[involved]).mean()),
        "kappa": float((accuracy - chance) / (1 - chance)) if chance < 1 else 0.0,
        "mcc": float((accuracy - chance) / np.sqrt(spread)) if spread > 0 else 0.0,
        "auc": _auc(labels, log_probabilities, actual),
        "loss": float(-log_probabilities[np.arange(len(labels)), labels].mean()),
    }


def _auc(labels: NDArray[Any], log_probabilities: NDArray[np.float64], counts: NDArray[Any]) -> float:
    """One class against the rest, averaged over the classes that occur; a tie counts half."""
    areas = []
    for index in np.flatnonzero((counts > 0) & (counts < len(labels))):
        own, others = log_probabilities[labels == index, index], np.sort(log_probabilities[labels != index, index])
        below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(below.mean() / (2 * len(others)))
    return float(np.mean(areas)) if areas else 0.5


def _regression(labels: NDArray[Any], values: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    covariance = ((labels - labels.mean(0)) * (values - values.mean(0))).mean(0)
    varies = (np.ptp(labels, axis=0) > 0) & (np.ptp(values, axis=0) > 0)

    def correlation(scale: NDArray[np.float64]) -> NDArray[np.float64]:
        ratio: NDArray[np.float64] = np.divide(covariance, scale, out=np.zeros_like(covariance), where=varies)
        return ratio  # 0 for a constant, which follows nothing

    return {
        "mse": ((values - labels) ** 2).mean(0),
        "mae": np.abs(values - labels).mean(0),
        "pcc": correlation(labels.std(0) * values.std(0)),
        "ccc": correlation((labels.var(0) + values.var(0) + (labels.mean(0) - values.mean(0)) ** 2) / 2),
    }
