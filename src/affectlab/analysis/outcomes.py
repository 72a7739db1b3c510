"""One side of a table of predictions as arrays: the same rows in the same order for every seed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from affectlab.errors import InputError
from affectlab.target import Target

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]

WINDOW = r"@\d+$"  # how a sample's id ends where recordings are cut into windows


@dataclass(frozen=True, eq=False)
class Units:
    """What counts as one independent observation."""

    kind: str  # "group", "recording" or "sample"
    names: pa.Array
    of_row: Codes

    @staticmethod
    def named(kind: str, names: pa.Array) -> "Units":
        coded = names.dictionary_encode()
        return Units(kind, coded.dictionary, coded.indices.to_numpy().astype(np.int64))

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class Outcomes:
    table: pa.Table
    target: Target
    seeds: tuple[int, ...]  # empty for a run of one model
    order: Codes  # (seeds, rows): the table's rows, sorted by id

    @staticmethod
    def of(table: pa.Table, side: str = "test") -> "Outcomes":
        rows = np.flatnonzero(pc.equal(table["split"], side).to_numpy())
        if not len(rows):
            raise InputError(f"The predictions have no {side} rows. Choose a run that was tested.")
        keys = table.select([name for name in ("seed", "id") if name in table.column_names]).take(rows)
        order = rows[pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()]
        seeds = tuple(sorted(pc.unique(keys["seed"]).to_pylist())) if "seed" in keys.column_names else ()
        return Outcomes(table, _target_of(table), seeds, order.reshape(len(seeds) or 1, -1))

    def __len__(self) -> int:
        return int(self.order.shape[1])

    def column(self, name: str) -> pa.Array:
        """Of one that is the same for every seed."""
        return self.table[name].take(self.order[0]).combine_chunks()

    def numbers(self, name: str) -> Floats:
        """(seeds, rows)"""
        return np.asarray(self.table[name].to_numpy()[self.order], np.float64)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """(rows,) classes, or (rows, targets) values."""
        return np.asarray(self._answers("label")[0])

    @cached_property
    def predicted(self) -> NDArray[Any]:
        """As `labels`, for each seed."""
        return self._answers("prediction")

    def probability_of(self, classes: Codes) -> Floats:
        """(seeds, rows): what each model gave to the class that is named for each row."""
        rows = self.order.ravel()
        wanted = np.broadcast_to(classes, self.order.shape).ravel()
        by_class = np.split(np.argsort(wanted, kind="stable"), np.cumsum(np.bincount(wanted))[:-1])
        found = np.empty(len(rows))
        for name, its in zip(self.target.names, by_class, strict=False):
            found[its] = self.table[f"p_{name}"].to_numpy()[rows[its]]
        return found.reshape(self.order.shape)

    @cached_property
    def recordings(self) -> Units:
        ids = self.column("id")
        if pc.all(pc.match_substring_regex(ids, WINDOW)).as_py():
            return Units.named("recording", pc.replace_substring_regex(ids, WINDOW, ""))
        return Units("sample", ids, np.arange(len(ids)))

    @cached_property
    def units(self) -> Units:
        """Groups. Without them recordings, since windows of one recording are no more independent than a person's."""
        groups = self.column("group")
        if groups.null_count == len(groups):
            return self.recordings
        if groups.null_count:
            groups = pc.coalesce(groups, self.recordings.names.take(self.recordings.of_row))
        return Units.named("group", groups)

    @cached_property
    def folds(self) -> Codes:
        """Which fold tested each row, counted from 0."""
        if "fold" not in self.table.column_names:
            return np.zeros(len(self), np.int64)
        return np.unique(self.column("fold").to_numpy(), return_inverse=True)[1]

    def _answers(self, kind: str) -> NDArray[Any]:
        names = self.target.names
        if self.target.classifies:
            codes = pc.index_in(self.table[kind], pa.array(names, pa.string()))
            return np.asarray(codes.to_numpy()[self.order], np.int64)
        titles = [kind] if kind in self.table.column_names else [f"{kind}_{name}" for name in names]
        return np.stack([self.numbers(title) for title in titles], -1)


def _target_of(table: pa.Table) -> Target:
    def named(prefix: str) -> tuple[str, ...]:
        return tuple(name.removeprefix(prefix) for name in table.column_names if name.startswith(prefix))

    if "label" not in table.column_names:
        return Target("regression", named("label_"))
    if pa.types.is_floating(table["label"].type):
        return Target("regression", ("label",))
    return Target("classification", named("p_"))
