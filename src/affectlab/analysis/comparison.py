"""Whether one recipe beats another on the same test rows. docs/statistics.md gives the method.

`compare_all` tests the first run against each of the others, and `compare_pairs` any family of pairs. For a single
run, `analysis.groups` has the scores of each group and the bootstrap over groups.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from affectlab.analysis.outcomes import Codes, Floats, Outcomes
from affectlab.analysis.tallies import ROW_MEANS, tallies
from affectlab.analysis.uncertainty import Variance, from_seeds, parts_of, range_of, t_interval, total
from affectlab.analysis.verdicts import caveats, judge
from affectlab.errors import InputError, some

ROUNDING = 1e-12  # of a score


class DifferentRowsError(InputError):
    """Two runs were not tested on the same rows with the same labels."""


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    predictions: pa.Table  # as a run stores them
    protocol: str = ""

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.predictions)


def compare_all(contenders: Sequence[Contender], metric: str | None = None) -> list[dict[str, Any]]:
    return compare_pairs([(contenders[0], other) for other in contenders[1:]], metric)


def compare_pairs(pairs: Sequence[tuple[Contender, Contender]], metric: str | None = None) -> list[dict[str, Any]]:
    """For each pair, the first's score less the second's, by default in accuracy or MSE.

    Each has `runs`, `metric`, `scores`, `pooled`, `difference`, `interval`, `p_value` (after Holm's correction over
    the pairs), `p_uncorrected`, `effect_size`, `significant`, `better`, `verdict`, `unit`, `units`, `seeds`,
    `group_test` and `seed_test`. The interval, the p-values and the effect size are None where there is one group.
    """
    results = [_compare(first, second, metric) for first, second in pairs]
    tested = [result for result in results if result["p_uncorrected"] is not None]
    for result, corrected in zip(tested, holm([result["p_uncorrected"] for result in tested]), strict=True):
        result["p_value"] = corrected
    return [result | judge(result, len(tested)) for result in results]


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return [float(value) for value in stepped[np.argsort(order)]]


def _compare(first: Contender, second: Contender, metric: str | None) -> dict[str, Any]:
    _check_same_rows(first, second)
    both = first.outcomes, second.outcomes
    metric = metric or both[0].target.metrics[0]
    if metric not in both[0].target.metrics:
        raise InputError(f"{both[0].target.task.capitalize()} has no {metric}. Use {some(both[0].target.metrics)}.")
    units = next((one.units for one in both if one.units.kind == "group"), both[0].units)
    weights = 1 / np.bincount(units.of_row)[units.of_row]  # so that each unit counts once, whatever its size
    parts = units.of_row if metric in ROW_MEANS else parts_of(units)
    scores, without = zip(*(_jackknife(one, metric, parts, weights) for one in both), strict=True)
    pooled = scores
    if np.ptp(weights):
        pooled = tuple(_jackknife(one, metric, np.zeros_like(parts), np.ones(len(parts)))[0] for one in both)
    paired = both[0].seeds == both[1].seeds
    rounding = ROUNDING * max(abs(float(its.mean())) for its in scores)
    difference = float(scores[0].mean() - scores[1].mean())
    difference = difference if abs(difference) > rounding else 0.0
    result: dict[str, Any] = {
        "runs": [first.name, second.name],
        "metric": metric,
        "scores": [float(its.mean()) for its in scores],
        "pooled": [float(its.mean()) for its in pooled],
        "difference": difference,
        **dict.fromkeys(("interval", "p_value", "p_uncorrected", "effect_size", "group_test")),
        "unit": units.kind,
        "units": len(units),
        "differing": _differing(*both, metric, units.of_row),
        "seeds": [len(its) for its in scores],
        "seed_test": _seed_test(pooled[0], pooled[1], paired, rounding),
        "caveats": caveats(first.protocol, second.protocol),
    }
    if len(units) < 2:
        return result

    sources = [of_units := _variance(without[0].mean(0) - without[1].mean(0))]
    if folds := [one.folds for one in both if 0 < one.folds.max() < len(units) - 1]:
        # The groups of a fold share one fitted model, and its luck.
        without = tuple(_jackknife(one, metric, min(folds, key=np.max), weights)[1] for one in both)
        of_folds = _variance(without[0].mean(0) - without[1].mean(0))
        sources.append(Variance(max(of_folds.value - of_units.value, 0), of_folds.freedom))
    seeded = [(scores[0] - scores[1], without[0] - without[1])] if paired else zip(scores, without, strict=True)
    sources += [one for its, left in seeded for one in from_seeds(its, left, left.shape[1] - 1)]
    whole, alone = (_t_test(difference, one, metric, len(units), rounding) for one in (total(*sources), of_units))
    result |= {"interval": whole["interval"], "p_uncorrected": whole["p_value"], "group_test": alone}
    if of_units.error > rounding * len(units):
        result["effect_size"] = difference / (of_units.error * math.sqrt(len(units)))
    return result


def _t_test(difference: float, variance: Variance, metric: str, units: int, rounding: float) -> dict[str, Any]:
    low, high = range_of(metric)
    half = variance.quantile * variance.error
    if variance.error > rounding * units:
        p_value = variance.p_value(difference)
    else:  # every unit differs alike, which leaves only the sign test
        p_value = 2.0 ** (1 - units) if difference else 1.0
    return {"interval": [max(difference - half, low - high), min(difference + half, high - low)], "p_value": p_value}


def _jackknife(outcomes: Outcomes, metric: str, parts: Codes, weights: Floats) -> tuple[Floats, Floats]:
    """Each seed's score, and (seeds, parts) its score without each part."""
    (tally,) = tallies(outcomes, [metric], parts, weights)
    whole = tally.sums.sum(1, keepdims=True)
    scores = tally.score(whole)[metric]
    return scores[:, 0], tally.score(whole - tally.sums)[metric] if parts.any() else scores


def _variance(without_each: Floats) -> Variance:
    """For a mean over rows, this is the paired t-test's."""
    return Variance(float(without_each.var()) * (len(without_each) - 1), len(without_each) - 1)


def _differing(first: Outcomes, second: Outcomes, metric: str, units: Codes) -> int:
    """How many units hold a row on which the two runs answer differently. Only those are evidence."""
    if metric in ("loss", "auc") and first.target.classifies:
        answers = [one.probability_of(one.labels) for one in (first, second)]
    elif first.target.classifies:
        names = {name: at for at, name in enumerate({*first.target.names, *second.target.names})}
        answers = [np.array([names[name] for name in one.target.names])[one.predicted] for one in (first, second)]
    else:
        answers = [one.predicted.sum(-1) for one in (first, second)]
    if len(answers[0]) != len(answers[1]):
        answers = [np.vstack(answers), answers[0][:1]]
    return int(np.count_nonzero(np.bincount(units, (answers[0] != answers[1]).any(0))))


def _seed_test(first: Floats, second: Floats, paired: bool, rounding: float) -> dict[str, Any] | None:
    """The test that papers report. It holds the test rows fixed, so it says nothing of other people."""
    if not paired or len(first) < 2:
        return None
    gaps = first - second
    variance = Variance(float(gaps.var(ddof=1)) / len(gaps), len(gaps) - 1)
    varies = variance.error > rounding
    return {
        "seeds": len(gaps),
        "difference": float(gaps.mean()),
        "interval": t_interval(gaps.tolist()),
        "t": float(gaps.mean()) / variance.error if varies else None,
        "p_value": variance.p_value(float(gaps.mean())) if varies else None,
    }


def _check_same_rows(first: Contender, second: Contender) -> None:
    one, other = first.outcomes, second.outcomes

    def refusal(cause: str) -> DifferentRowsError:
        return DifferentRowsError(
            f"{first.name} and {second.name} cannot be compared, as their test sets differ: {cause}."
        )

    ids, others = one.column("id"), other.column("id")
    if not ids.equals(others):
        alone = [its.filter(pc.invert(pc.is_in(its, rest))) for its, rest in ((ids, others), (others, ids))]
        raise refusal(
            f"they have {len(ids):,} and {len(others):,} rows, of which {len(ids) - len(alone[0]):,} are in both"
            + "".join(f" ({its[0].as_py()} is not)" for its in [its for its in alone if len(its)][:1])
        )
    if one.target.task != other.target.task:
        raise refusal(f"one is {one.target.task} and the other {other.target.task}")
    if one.target.classifies:
        unlike = {"label": pc.not_equal(one.column("label"), other.column("label"))}
    elif one.target.names != other.target.names:
        raise refusal(f"one predicts {some(one.target.names)} and the other {some(other.target.names)}")
    else:
        unlike = {"label": pa.array(~np.isclose(one.labels, other.labels, rtol=1e-6, atol=0).all(1))}
    unlike["group"] = pc.not_equal(one.column("group"), other.column("group"))  # null where either has none
    for column, rows in unlike.items():
        if len(found := ids.filter(rows)):
            raise refusal(f"the {column} is not the same in {len(found):,} of the rows, such as {found[0].as_py()}")
