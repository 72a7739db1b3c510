"""Which samples train, validate and test, and a sentence that says what the split keeps apart."""

from dataclasses import dataclass

import numpy as np

from affectlab.config.schema import DataConfig
from affectlab.datasets.dealing import deal, label_strata, take
from affectlab.datasets.recordings import Dataset
from affectlab.datasets.samples import Rows, Samples, Texts
from affectlab.errors import InputError, some

LIKELY_GROUPS = ("subject", "subj", "participant", "speaker", "actor", "person", "viewer", "patient", "song", "user")
NO_ROWS: Rows = np.empty(0, np.int64)


class LeakError(InputError):
    """The dataset's own split puts one group on two sides."""


@dataclass(frozen=True, eq=False)
class Fold:
    train: Rows
    val: Rows
    test: Rows

    @property
    def counts(self) -> dict[str, int]:
        return {"train": len(self.train), "val": len(self.val), "test": len(self.test)}


@dataclass(frozen=True, eq=False)
class Split:
    folds: list[Fold]
    protocol: str


@dataclass(frozen=True, eq=False)
class Splitter:
    """Cuts rows in two without parting a unit. With two kinds of unit, a row whose units disagree goes to neither."""

    samples: Samples
    units: dict[str, Texts]  # by their plural, for messages
    strata: Rows
    seed: int

    def cut(self, rows: Rows, fraction: float, purpose: str) -> tuple[Rows, Rows]:
        """The rows that stay, and those that are taken."""
        if not len(rows):
            return rows, rows
        seed = f"{self.seed}/{purpose}"
        taken = [take(units[rows], self.strata[rows], fraction, f"{seed}/{kind}") for kind, units in self.units.items()]
        return rows[~np.any(taken, axis=0)], rows[np.all(taken, axis=0)]

    def rotate(self, parts: int) -> list[tuple[Rows, Rows]]:
        """For each part, the rows outside it and the rows in it."""
        for kind, units in self.units.items():
            if len(set(units)) < parts:
                raise InputError(f"data.folds={parts} needs as many {kind}, but there are {len(set(units))}. Lower it.")
        dealt = np.stack([deal(units, self.strata, parts, f"{self.seed}/{kind}") for kind, units in self.units.items()])
        return [(np.flatnonzero((dealt != at).all(0)), np.flatnonzero((dealt == at).all(0))) for at in range(parts)]


def splitter(samples: Samples, config: DataConfig) -> Splitter:
    units, strata = {"recordings": samples.takes}, label_strata(samples)
    if config.split == "random":
        units = {"samples": samples.ids}
    elif config.split == "within":
        _need(samples.groups, samples, "group", "data.split=within")
        strata = np.unique(samples.groups, return_inverse=True)[1] * (strata.max() + 1) + strata
    elif config.hold_out != "recording":
        kept_apart = {}
        asked = config.hold_out == "both" or config.split in ("group", "loso")
        if config.hold_out != "stimulus" and (asked or any(samples.groups)):
            reason = "data.hold_out=both" if config.hold_out == "both" else f"data.split={config.split}"
            kept_apart["groups"] = _need(samples.groups, samples, "group", reason)
        if config.hold_out != "group":
            kept_apart["stimuli"] = _need(samples.stimuli, samples, "stimulus", f"data.hold_out={config.hold_out}")
        units = kept_apart or units
    return Splitter(samples, units, strata, config.split_seed)


def split(samples: Samples, dataset: Dataset, config: DataConfig, personal: bool = False) -> Split:
    """`personal` says that the samples give away who was recorded, so that a split must know the groups."""
    own = config.split == "auto" and any(samples.splits)
    if config.test_path and config.split not in ("auto", "group"):
        raise InputError(f"data.test_path is the test set, so data.split={config.split} cannot draw one. Remove one.")
    own = own or bool(config.test_path)
    likely = _likely_group_column(dataset) if not any(samples.groups) else None
    needs_groups = config.split != "random" and config.hold_out == "group" and not any(samples.groups)
    if needs_groups and (config.split in ("group", "loso", "within") or (not own and (personal or likely))):
        raise InputError(
            f"{dataset.name} has no group column, so one person could be in both training and test. "
            + (f"Set data.columns.group={likely}" if likely else "Add a group column that names each row's subject")
            + (
                ", or, if the recordings are independent, data.hold_out=recording."
                if config.split in ("auto", "kfold")
                else "."
            )
        )

    cutter = splitter(samples, config)
    kinds = " and ".join(cutter.units)
    if own:
        fold, protocol = _own_split(cutter, dataset, config)
        folds = [fold]
    elif config.split in ("kfold", "loso"):
        parts = config.folds if config.split == "kfold" else min(len(set(units)) for units in cutter.units.values())
        folds = [
            Fold(*cutter.cut(rest, config.val_fraction, f"val{at}"), test)
            for at, (rest, test) in enumerate(cutter.rotate(parts))
        ]
        protocol = (
            f"{parts} folds of held-out {kinds}"
            if config.split == "kfold"
            else f"each of {parts} {kinds} left out in turn"
        )
    else:
        rest, test = cutter.cut(samples.rows, config.test_fraction, "test")
        folds = [Fold(*cutter.cut(rest, config.val_fraction / (1 - config.test_fraction), "val"), test)]
        protocol = {"random": "random samples", "within": "held-out recordings within each subject"}.get(
            config.split, f"held-out {kinds}"
        )
    for fold in folds:
        if empty := [side for side, count in fold.counts.items() if not count]:
            sizes = " and ".join(f"{len(set(units))} {kind}" for kind, units in cutter.units.items())
            raise InputError(
                f"{dataset.name} has {sizes}, which leaves nothing for {empty[0]}. Training, validation and test each "
                "need their own. Add more" + (", or set data.split=within." if "groups" in cutter.units else ".")
            )

    notes = [protocol, f"not {dataset.split_name}"] if dataset.split_name and not own else [protocol]
    if any(_shared(samples.groups, fold) for fold in folds):
        notes.append("subjects are shared between training and evaluation")
    elif likely and config.hold_out != "recording":
        notes.append(f"the {likely} column was not used, so subjects may be shared between training and evaluation")
    elif personal and not any(samples.groups):
        notes.append("there is no group column, so subjects may be shared between training and evaluation")
    if any(_shared(samples.recording_ids, fold) for fold in folds):
        notes.append("windows of one recording are on both sides")
    if any(_shared(samples.stimuli, fold) for fold in folds):
        notes.append("stimuli are shared between training and evaluation")
    if any(one.synthetic for one in dataset.recordings):
        notes.append("synthetic data")
    return Split(folds, "; ".join(notes))


def _own_split(cutter: Splitter, dataset: Dataset, config: DataConfig) -> tuple[Fold, str]:
    samples = cutter.samples
    _need(samples.splits, samples, "split", "The dataset's own split")
    train, val, test = (np.flatnonzero(samples.splits == side) for side in ("train", "val", "test"))
    if not len(train):
        raise InputError(f"{dataset.name} has a split with no train part. Add one, or set data.split=random or group.")
    if not dataset.official_split:
        for kind, units in cutter.units.items():
            # A file that is on two sides is dropped from training later, with every other copy.
            if kind != "recordings" and (shared := _shared(units, Fold(train, val, test))):
                raise LeakError(
                    f"The split of {dataset.name} puts these {kind} on two sides: {some(shared)}. Correct it, or "
                    + ("" if config.test_path else "set data.split=group to draw a new one, or ")
                    + "set data.hold_out=recording to accept a score that says so."
                )
    notes = ["tested on another corpus" if config.test_path else dataset.split_name or "the dataset's own split"]
    if not len(test) and len(val):
        val, test = NO_ROWS, val
        notes.append("with its validation part as the test set")
    elif not len(test):
        train, test = cutter.cut(train, config.test_fraction, "test")
        notes.append("with a test set drawn from its training part")
    if not len(val):
        train, val = cutter.cut(train, config.val_fraction, "val")
        notes.append(f"validated on held-out training {' and '.join(cutter.units)}")
    trained = samples.class_counts(np.concatenate([train, val]))
    if unseen := [name for name, count in samples.class_counts(test).items() if count and not trained[name]]:
        raise InputError(
            f"Only the test part of {dataset.name} has {some(unseen)}. Rename or drop with data.label_map, as in "
            f"data.label_map.{unseen[0]}=null."
        )
    return Fold(train, val, test), ", ".join(notes)


def _need(values: Texts, samples: Samples, column: str, reason: str) -> Texts:
    if not any(values):
        raise InputError(f"{reason} needs a {column} column. Add one, or name yours with data.columns.{column}=NAME.")
    if not all(values):
        blank = dict.fromkeys(samples.recording_ids[values == ""])
        raise InputError(
            f"Some recordings have a {column}, but not {some(blank, 3)}. Fill in the {column} of every row."
        )
    return values


def _shared(values: Texts, fold: Fold) -> list[str]:
    train, val, test = (set(values[rows]) - {""} for rows in (fold.train, fold.val, fold.test))
    return sorted((train & val) | (train & test) | (val & test))


def _likely_group_column(dataset: Dataset) -> str | None:
    return next((name for word in LIKELY_GROUPS for name in dataset.columns if name.startswith(word)), None)
