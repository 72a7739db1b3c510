"""A sweep's parameters as numbers to plot, and how much each one mattered."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from affectlab.analysis.outcomes import Floats
from affectlab.analysis.trials import Trial
from affectlab.analysis.wording import short_keys, shown
from affectlab.target import direction

FEWEST_TRIALS = 4
TOP_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Dimension:
    key: str
    title: str
    kind: str
    values: Sequence[Any]  # a range's two ends, or every option
    places: Floats  # each trial's, from 0 to 1; NaN where the parameter's condition was not met

    @property
    def listed(self) -> bool:
        return self.kind in ("choice", "grid")

    @property
    def ticks(self) -> dict[float, str]:
        if self.listed:
            every = -(-len(self.values) // 12)
            return {at / (len(self.values) - 1): shown(one) for at, one in list(enumerate(self.values))[::every]}
        low, high = self.values
        middle = (low * high) ** 0.5 if self.kind == "loguniform" else (low + high) / 2
        return {0: f"{low:.4g}", 0.5: f"{middle:.3g}", 1: f"{high:.4g}"}


def dimensions(parameters: Mapping[str, Mapping[str, Any]], trials: Sequence[Trial]) -> list[Dimension]:
    """`parameters` are a space's, as its sweep records them. One that all trials have alike is left out."""
    found = []
    for title, (key, its) in zip(short_keys(parameters), parameters.items(), strict=True):
        kind, values, places = its["kind"], its["values"], np.full(len(trials), np.nan)
        rows = [at for at, trial in enumerate(trials) if key in trial["params"]]
        drawn = [trials[at]["params"][key] for at in rows]
        if kind in ("choice", "grid"):
            values = sorted(values) if all(type(one) in (int, float) for one in values) else values
            places[rows] = [values.index(one) / max(len(values) - 1, 1) for one in drawn]
        else:
            scale = np.log if kind == "loguniform" else np.array
            places[rows] = np.interp(scale(drawn), scale(values), (0, 1))
        if len(set(places[rows])) > 1:
            found.append(Dimension(key, title, kind, values, places))
    return found


def importances(varied: Sequence[Dimension], scores: Sequence[float], metric: str) -> dict[str, float]:
    """By key, the most important first: Optuna's PED-ANOVA. Empty where too few trials, or no score, differ."""
    if len(scores) < FEWEST_TRIALS or len(set(scores)) < 2 or not varied:
        return {}
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    kinds: dict[str, optuna.distributions.BaseDistribution] = {
        one.key: CategoricalDistribution(sorted(set(one.places[np.isfinite(one.places)].tolist())))
        if one.listed
        else FloatDistribution(0, 1)
        for one in varied
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            study = optuna.create_study(direction="maximize")
            for at, score in enumerate(scores):
                params = {one.key: float(one.places[at]) for one in varied if np.isfinite(one.places[at])}
                its = {key: kinds[key] for key in params}
                study.add_trial(optuna.create_trial(params=params, distributions=its, value=direction(metric) * score))
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=max(TOP_SHARE, 2 / len(scores)))
            found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return {key: float(share) for key, share in found.items()}
