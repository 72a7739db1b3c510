"""The numbers of one finished cell, each as a mean with its spread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pyarrow as pa

from affectlab.analysis.comparison import Contender
from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.predictions import read_table
from affectlab.analysis.scoring import majority_score
from affectlab.analysis.uncertainty import t_interval
from affectlab.engine.preparation import Prepared
from affectlab.places import Places
from affectlab.studies.cells import Cell
from affectlab.studies.probing import COST, EXPLAIN, TRAIN, answers
from affectlab.studies.quantities import SCORES
from affectlab.target import Target
from affectlab.tracking.runs import PREDICTIONS, Run, members_of
from affectlab.workload import MAIN


@dataclass(frozen=True)
class Value:
    mean: float
    sd: float | None = None
    interval: Sequence[float] | None = None
    uncalibrated: bool = False


@dataclass(frozen=True, eq=False)
class Finished:
    places: Places
    cell: Cell
    run: Run
    prepared: Prepared

    @staticmethod
    def of(places: Places, cell: Cell) -> "Finished | None":
        return Finished(places, cell, cell.run, cell.prepared) if cell.run and cell.prepared else None

    @property
    def target(self) -> Target:
        return self.prepared.folds[0].targets[MAIN]

    @cached_property
    def members(self) -> list[Run]:
        return members_of(self.places, self.run)

    @cached_property
    def contender(self) -> Contender:
        return Contender(self.cell.row, read_table(self.run.folder / PREDICTIONS), self.run.record["protocol"])

    def values(self, quantity: str) -> dict[str, Value]:
        """By column. Most quantities are one column, and one that this model does not have is none."""
        kind, _, what = quantity.partition(".") if "." in quantity else ("test", "", quantity)
        records = [member.record for member in self.members]
        if kind in ("test", "val"):
            return self._over(quantity, [record["metrics"][kind].get(what) for record in records])
        if kind == "stage":
            scores = [_stage(record, what).get("val", {}) for record in records]
            return self._over(quantity, [next(iter(its.values()), None) for its in scores])
        if kind == "learned":
            learned = [record["learned"].get(what) for record in records]
            if not isinstance(learned[0], Mapping):
                return self._over(quantity, learned)
            each = (self._over(f"{quantity}.{name}", [its[name] for its in learned]) for name in learned[0])
            return {column: value for its in each for column, value in its.items()}
        if kind == "readout":
            return self._readout(quantity, what)
        if not (found := answers(self.places, self.cell, kind)):
            return {}
        if kind == TRAIN:
            return self._over(quantity, [its["metrics"]["train"].get(what) for its in found])
        if kind == COST:
            return {quantity: Value(found[0][what])}
        assert kind == EXPLAIN
        summary = found[0]["summary"].get(what)
        return {quantity: Value(summary["mean"], summary["sd"])} if summary else {}

    def trivial(self, quantity: str, field: str = "baseline") -> dict[str, Value]:
        """What the majority class scores or, with `stimulus_baseline`, the stimulus alone."""
        kind, _, what = quantity.partition(".") if "." in quantity else ("test", "", quantity)
        records = answers(self.places, self.cell, TRAIN) if kind == TRAIN else [one.record for one in self.members]
        if kind == "stage" and field == "baseline":
            recipe, fold = self.cell.resolved, self.prepared.folds[0]
            for stage in (one for one in recipe.workload.stages(recipe.config, fold.targets) if one.name == what):
                labels, rows = fold.corpora[stage.dataset].samples.labels, fold.rows[stage.dataset]
                scores = majority_score(fold.targets[stage.dataset], labels[rows.train], labels[rows.val])
                return {quantity: Value(next(iter(scores.values())))}
        found = self._over(quantity, [record.get(field, {}).get(kind, {}).get(what) for record in records])
        return {name: value if len(self.prepared.folds) > 1 else Value(value.mean) for name, value in found.items()}

    def _readout(self, quantity: str, name: str) -> dict[str, Value]:
        calibrated = name in self.target.calibrated
        if name not in self.target.readouts:
            return {}
        tables: list[pa.Table] = [read_table(member.folder / PREDICTIONS) for member in self.members]
        column = name if calibrated else f"uncalibrated_{name}"
        means = [
            float(np.mean(Outcomes.of(one).numbers(column))) if column in one.column_names else None for one in tables
        ]
        return {
            key: Value(its.mean, its.sd, its.interval, not calibrated)
            for key, its in self._over(quantity, means).items()
        }

    def _over(self, column: str, each: Sequence[Any]) -> dict[str, Value]:
        """`each` has a number for each member. Seeds of a fold share its test rows, so folds count if there are any."""
        if not each or not all(isinstance(one, int | float) for one in each):
            return {}
        folds = len(self.prepared.folds)
        units = [fmean(its) for its in np.reshape(each, (folds, -1))] if folds > 1 else list(each)
        if len(units) == 1:
            return {column: Value(units[0])}
        metric = column.rpartition(".")[2]
        return {column: Value(fmean(units), stdev(units), t_interval(units, metric if metric in SCORES else None))}


def _stage(record: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return next((stage for stage in record["stages"] if stage["name"] == name), {})
