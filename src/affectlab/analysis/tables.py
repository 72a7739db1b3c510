"""The tables that the terminal and a report both show."""

from collections.abc import Mapping, Sequence
from typing import Any

from affectlab.analysis.wording import counted, objective_title, settings


def beside(result: Mapping[str, Any], side: str) -> dict[str, Mapping[str, Any]]:
    """By title, what stands beside a side's scores: for each metric a number, or an interval as a list."""
    found: dict[str, Any] = {}
    folds = len({member["fold"] for member in result.get("runs", [])})
    if "intervals" in result:
        over = counted(folds, "fold") if folds > 1 else counted(len(result["runs"]), "seed")
        found |= {f"SD over {over}": result.get("sd", {}).get(side), f"95% over {over}": result["intervals"][side]}
    if side == "test" and (drawn := result.get("bootstrap")):
        # The mean of the folds' scores is not the score of all their rows, which is what this interval is about.
        found["folds pooled"] = drawn.get("scores") if folds > 1 else None
        found[f"95% over {counted(drawn['units'], drawn['unit'])}"] = drawn["intervals"]
    found["majority class" if "accuracy" in result["metrics"][side] else "mean label"] = result["baseline"][side]
    found["stimulus alone"] = result.get("stimulus_baseline", {}).get(side)
    return {title: its for title, its in (found | result.get("per_target", {}).get(side, {})).items() if its}


def trial_table(trials: Sequence[Mapping[str, Any]], objectives: Sequence[str]) -> tuple[list[str], list[list[Any]]]:
    def name(trial: Mapping[str, Any]) -> str:
        return f"{trial['number']} of fold {trial['fold']}" if "fold" in trial else str(trial["number"])

    rows = [[name(one), *(one["val"].get(metric) for metric in objectives), settings(one["params"])] for one in trials]
    return ["trial", *map(objective_title, objectives), "settings"], rows


def comparison_table(comparisons: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[list[Any]]]:
    """The first run's row, and a row for each run that it was compared with."""
    first = comparisons[0]
    header = ["run", "seeds", first["metric"], "pooled", "difference", "95% from", "to"]
    rows = [[first["runs"][0], first["seeds"][0], first["scores"][0], first["pooled"][0], *[None] * 7]]
    for one in comparisons:
        rows.append(
            [
                *(one[field][1] for field in ("runs", "seeds", "scores", "pooled")),
                one["difference"],
                *(one["interval"] or (None, None)),
                one["effect_size"],
                one["p_value"],
                *(one[test] and one[test]["p_value"] for test in ("group_test", "seed_test")),
            ]
        )
    return [*header, "effect", "p (Holm)" if len(comparisons) > 1 else "p", f"p, {first['unit']}s", "p, seeds"], rows
