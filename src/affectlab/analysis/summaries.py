"""Several folds or seeds as one result: means, SDs, 95% intervals, and all of their predictions."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import pyarrow as pa

from affectlab.analysis.groups import group_evidence
from affectlab.analysis.predictions import read_table, write_table
from affectlab.analysis.uncertainty import t_interval
from affectlab.storage import Location

AVERAGED = ("metrics", "baseline", "stimulus_baseline", "per_target", "readouts")


def combine(members: Sequence[Mapping[str, Any]], predictions: Sequence[Location], out: Location) -> dict[str, Any]:
    tables = []
    for member, file in zip(members, predictions, strict=True):
        table = read_table(file)
        for column in ("seed", "fold"):
            table = table.append_column(column, pa.repeat(member[column], len(table)))
        tables.append(table)
    write_table(together := pa.concat_tables(tables, promote_options="default"), out)

    folds: dict[int, list[Mapping[str, Any]]] = {}
    for member in members:
        folds.setdefault(member["fold"], []).append(member)
    # Seeds of one fold share their test rows, so with folds it is the folds that count as independent.
    units = [_mean([one["metrics"] for one in its]) for its in folds.values()] if len(folds) > 1 else None
    units = units or [member["metrics"] for member in members]
    each = {side: {name: [unit[side][name] for unit in units] for name in its} for side, its in units[0].items()}
    counts = [its[0]["counts"] for its in folds.values()]
    return {
        "counts": {side: round(fmean(one[side] for one in counts)) for side in ("train", "val")}
        | {"test": sum(one["test"] for one in counts)},
        **{name: _mean([one[name] for one in members]) for name in AVERAGED if all(name in one for one in members)},
        **({"uncalibrated": members[0]["uncalibrated"]} if "uncalibrated" in members[0] else {}),
        "sd": {side: {metric: stdev(values) for metric, values in its.items()} for side, its in each.items()},
        "intervals": {side: {metric: t_interval(its[metric], metric) for metric in its} for side, its in each.items()},
        "intervals_over": "folds" if len(folds) > 1 else "seeds",
        **group_evidence(together),
        "runs": [{name: one[name] for name in ("run_id", "fold", "seed", "counts", "metrics")} for one in members],
    }


def _mean(alike: Sequence[Any]) -> Any:
    if isinstance(alike[0], Mapping):
        return {name: _mean([one[name] for one in alike]) for name in alike[0] if all(name in one for one in alike)}
    return fmean(alike)
