"""A study's table with its numbers filled in: ours, the paper's, the majority class, and what qualifies them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from affectlab.analysis.comparison import compare_pairs
from affectlab.analysis.diagnostics import class_scores
from affectlab.analysis.groups import bootstrap, group_scores
from affectlab.analysis.uncertainty import t_interval
from affectlab.analysis.verdicts import FEWEST_UNITS
from affectlab.analysis.wording import counted, signed
from affectlab.datasets.reading import same_name
from affectlab.errors import some
from affectlab.places import Places
from affectlab.storage import Location
from affectlab.studies.cells import HELD_OUT, RANDOM, Cell, Cohort, Planner
from affectlab.studies.files import Study, paper_numbers
from affectlab.studies.probing import EXPLAINED
from affectlab.studies.quantities import GAIN, OF_A_CLASS
from affectlab.studies.schema import Table
from affectlab.studies.values import Finished, Value
from affectlab.target import Target, direction

Source = Literal["ours", "trivial", "quoted", "not run", "failed"]

SYNTHETIC = "Synthetic data: these numbers test the software, and say nothing of the method or the paper."
QUICK = "At --quick size: smaller models, fewer epochs and seeds."
MEAN_OF_CLASSES = "mean"
MACRO = {"precision": "precision", "recall": "uar", "f1": "macro_f1"}
NOTES_OF_KINDS = {
    "train": "Training scores are on the training rows alone.",
    "explain": f"Explanations are of the first model on up to {EXPLAINED} test samples, with the SD over those.",
    "readout": "Readouts are means over the test rows. One is uncalibrated where the data has no labels to train it.",
    "cost": "Costs are of one decoded sample, on a GPU or else one CPU thread. A multiply and add are two FLOPs.",
}


@dataclass
class Line:
    condition: str
    row: str
    source: Source
    of_class: str = ""
    ours: dict[str, Value] = field(default_factory=dict)  # by column
    paper: dict[str, str] = field(default_factory=dict)
    lead: str = ""  # the metric that the next three are of
    best: bool = False
    bootstrap: Sequence[float] | None = None
    comparison: Mapping[str, Any] | None = None
    run_id: str | None = None
    why: str = ""  # it has no numbers of ours


@dataclass
class Sheet:
    name: str
    title: str
    table: Table
    lines: list[Line] = field(default_factory=list)
    lead: str = ""  # the metric that rows are compared in
    synthetic: bool = False
    quick: bool = False
    protocols: dict[str, str] = field(default_factory=dict)  # by condition
    paper_protocols: dict[str, str] = field(default_factory=dict)
    verdicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def marks(self) -> list[str]:
        return [SYNTHETIC] * self.synthetic + [QUICK] * self.quick

    @property
    def columns(self) -> list[str]:
        """In the order of the table's metrics, with one that stands for several in place of them."""
        found = list(dict.fromkeys(name for line in self.lines for name in (*line.ours, *line.paper)))
        leads = (self.lead, *(line.lead for line in self.lines))
        wanted = [name for name in leads if name not in self.table.metrics] + list(self.table.metrics)
        ordered = [one for name in wanted for one in found if one == name or one.startswith(f"{name}.")]
        return list(dict.fromkeys(ordered + found))


def fill(places: Places, planner: Planner, name: str, cohorts: Sequence[Cohort]) -> Sheet:
    study = planner.study
    table = study.file.tables[name]
    sheet = Sheet(name, table.title or name, table)
    finished = {cell: its for cohort in cohorts for cell in cohort.cells if (its := Finished.of(places, cell))}
    sheet.quick = planner.quick and bool(finished)
    sheet.synthetic = any("synthetic data" in one.run.record["protocol"] for one in finished.values())
    sheet.lead = _lead(table, next((one.target for one in finished.values()), None))
    for cohort in cohorts:
        done = {cell.row: finished[cell] for cell in cohort.cells if cell in finished}
        sheet.lines += _lines(table, cohort, done)
        _describe(sheet, study, cohort, done, planner.trials)
    if table.show == "leakage":
        _add_gaps(sheet, {(one.condition, cell.row): finished.get(cell) for one in cohorts for cell in one.cells})
    elif not study.shipped:
        sheet.verdicts = [_in(line.condition, line.comparison["verdict"]) for line in sheet.lines if line.comparison]
    if finished and (given := {key: value for key, value in planner.given.items() if not key.endswith("path")}):
        sheet.notes.insert(0, f"Run with {_listed(given)}, where a row or its block does not set that itself.")
    if sheet.quick:
        wide = {key: its for key, its in (study.file.quick | table.quick).items() if key not in planner.given}
        parts = {"every row": wide} | {label: its.quick for label, its in (table.conditions | table.rows).items()}
        ran = {"every row", *(label for line in sheet.lines if line.ours for label in (line.condition, line.row))}
        shrunk = [f"{_listed(its)} for {label}" for label, its in parts.items() if its and label in ran]
        also = f", and with {'; '.join(shrunk)}" if shrunk else ""
        sheet.notes.insert(0, f"Whatever its label says, each model has the size of its workload's quick recipe{also}.")
    sheet.notes = list(dict.fromkeys([*_how_to_read(sheet), *sheet.notes, *table.notes]))
    return sheet


def _lead(table: Table, target: Target | None) -> str:
    if target is None or table.show == "classes":
        return table.metrics[0] if table.metrics else ""
    return next((name for name in table.metrics if name in target.metrics), target.metrics[0])


def _quantities(table: Table, target: Target) -> list[str]:
    if table.show == "leakage":
        return [_lead(table, target)]
    usual = ("accuracy", "uar", "macro_f1") if target.classifies else ("mse", "mae", "pcc", "ccc")
    return [name for name in dict.fromkeys((_lead(table, target), *(table.metrics or usual))) if name != GAIN]


def _lines(table: Table, cohort: Cohort, done: Mapping[str, Finished]) -> list[Line]:
    cells = {cell.row: cell for cell in cohort.cells}
    lines: list[Line] = []
    for label, row in table.rows.items():
        paper = paper_numbers(table, row, cohort.condition)
        if label in done and table.show == "classes":
            lines += _class_lines(table, cohort, done[label], paper)
        elif label in done:
            one = done[label]
            ours = {column: its for name in _quantities(table, one.target) for column, its in one.values(name).items()}
            lines.append(Line(cohort.condition, label, "ours", "", ours, paper.get("", {}), run_id=one.run.id))
        elif label in cells or (row.recipe is None and paper):
            source, why = _without_numbers(cohort, cells.get(label))
            each = (paper or {"": {}}).items()
            lines += [Line(cohort.condition, label, source, name, paper=its, why=why) for name, its in each]
    if cohort.absent:
        return [line for line in lines if line.paper] or [
            Line(cohort.condition, "Every row", "not run", why=cohort.absent)
        ]
    if done and table.show != "classes":
        _compare(table, [line for line in lines if line.source == "ours"], done)
    return lines + list(_trivial_lines(table, cohort, list(done.values())))


def _without_numbers(cohort: Cohort, cell: Cell | None) -> tuple[Source, str]:
    if cell is None:
        return "quoted", ""
    return ("failed", str(cell.failure)) if cell.failure else ("not run", cohort.absent or cell.lacks)


def _class_lines(table: Table, cohort: Cohort, one: Finished, paper: Mapping[str, dict[str, str]]) -> Iterator[Line]:
    """Seeds and folds are pooled. A class that only the paper has is quoted."""
    metrics, left = table.metrics or OF_A_CLASS, {same_name(name): name for name in paper}

    def line(name: str, ours: dict[str, Value]) -> Line:
        theirs = paper.get(left.pop(same_name(name), ""), {})
        return Line(cohort.condition, one.cell.row, "ours", name, ours, theirs, run_id=one.run.id)

    for its in class_scores(one.contender.outcomes):
        yield line(its["class"], {name: Value(its[name]) for name in metrics if its[name] is not None})
    yield line(MEAN_OF_CLASSES, {name: one.values(MACRO[name])[MACRO[name]] for name in metrics})
    yield from (Line(cohort.condition, one.cell.row, "quoted", name, paper=paper[name]) for name in left.values())


def _trivial_lines(table: Table, cohort: Cohort, done: Sequence[Finished]) -> Iterator[Line]:
    if not done:
        return
    target = done[0].target
    by_class = table.show == "classes"
    names = {MACRO[name]: name for name in table.metrics or OF_A_CLASS} if by_class else {}
    titles = {
        "baseline": "Majority class" if target.classifies else "Mean label",
        "stimulus_baseline": "Stimulus alone",
    }
    for its, title in titles.items():
        ours = {
            names.get(column, column): value
            for one in reversed(done)
            for name in names or _quantities(table, target)
            for column, value in one.trivial(name, its).items()
        }
        if ours:
            yield Line(cohort.condition, title, "trivial", MEAN_OF_CLASSES * by_class, ours)


def _compare(table: Table, lines: Sequence[Line], done: Mapping[str, Finished]) -> None:
    first = next(iter(done.values()))
    lead = _lead(table, first.target)
    for line in lines:
        line.lead = lead
        if len(first.prepared.folds) == 1:  # with folds, the t interval is already over other people
            line.bootstrap = bootstrap(done[line.row].contender.outcomes, (lead,))["intervals"].get(lead)
    merits = [direction(lead) * line.ours[lead].mean for line in lines]
    if table.show == "scores" and len(lines) > 1 and sum(math.isclose(merit, max(merits)) for merit in merits) == 1:
        lines[merits.index(max(merits))].best = True
    if table.against and table.against in done:
        others = [line for line in lines if line.row != table.against]
        pairs = [(done[line.row].contender, done[table.against].contender) for line in others]
        for line, result in zip(others, compare_pairs(pairs, lead), strict=True):
            line.comparison = result
            enough = result["units"] >= FEWEST_UNITS
            line.ours[GAIN] = Value(result["difference"], interval=result["interval"] if enough else None)


def _add_gaps(sheet: Sheet, finished: Mapping[tuple[str, str], Finished | None]) -> None:
    """The two splits test other rows, but the same people, so the interval is over each one's own gap."""
    for label in sheet.table.rows:
        held_out, random = finished.get((HELD_OUT, label)), finished.get((RANDOM, label))
        if not held_out or not random:
            continue
        metric = sheet.lead
        scores = [one.values(metric)[metric].mean for one in (held_out, random)]
        gaps = []
        if metric != "auc":  # which one group's rows may not have
            apart, mixed = (group_scores(one.contender.outcomes, (metric,)) for one in (held_out, random))
            gaps = [mixed[group][metric] - apart[group][metric] for group in apart if group in mixed]
        interval = t_interval(gaps) if len(gaps) > 1 else None
        gap = Value(fmean(gaps) if interval else scores[1] - scores[0], interval=interval)
        sheet.lines.append(Line("Gap", label, "ours", ours={metric: gap}, lead=metric))
        over = (
            f" for the average of {counted(len(gaps), 'subject')} (95% interval {' to '.join(map(signed, interval))})"
            if interval
            else ""
        )
        sheet.verdicts.append(
            f"{label} scores {metric} {scores[1]:.3f} on a random split and {scores[0]:.3f} on subjects that it has "
            f"not seen: a gap of {signed(gap.mean)}{over}."
        )


def _describe(sheet: Sheet, study: Study, cohort: Cohort, done: Mapping[str, Finished], trials: int) -> None:
    table, label = sheet.table, cohort.condition
    if any(line.paper for line in sheet.lines if line.condition == label):
        own = table.conditions[label].paper_protocol if label in table.conditions else ""
        sheet.paper_protocols[label] = own or table.paper_protocol or study.file.paper_protocol or "not stated"
    reasons: dict[tuple[str, str], list[str]] = {}
    for line in (line for line in sheet.lines if line.condition == label and line.why and not cohort.absent):
        reasons.setdefault((line.source, line.why), []).append(line.row)
    for (source, why), rows in reasons.items():
        sheet.notes.append(_in(label, f"{some(dict.fromkeys(rows), 16)}: {source}. {why}"))
    sheet.notes += [cohort.absent] * bool(cohort.absent)
    sheet.notes += [_in(label, note) for note in cohort.notes]
    if not done:
        return
    first = next(iter(done.values()))
    configs = [its for one in done.values() if one.cell.data for its in one.cell.data.configs.values()]
    paths = dict.fromkeys(_short(path) for config in configs for path in (*config.path, *config.test_path))
    seeds = " or ".join(dict.fromkeys(counted(one.cell.recipe.config.seeds, "seed") for one in done.values()))
    tested = counted(first.run.record["counts"]["test"], "test sample")
    sheet.protocols[label] = f"on {some(paths)}; {first.run.record['protocol']}; {tested}; {seeds}"
    if spaces := {row: one.cell.space for row, one in done.items() if one.cell.space}:
        searched: dict[str, list[str]] = {}
        for row, space in spaces.items():
            points = len(space.grid()) if all(one.kind == "grid" for one in space.parameters) else trials
            keys = some(one.key for one in space.parameters) + (f", a grid of {points}" if points < trials else "")
            searched.setdefault(keys, []).append(row)
        what = "; ".join(f"{keys} ({some(rows)})" if len(searched) > 1 else keys for keys, rows in searched.items())
        each = " in each fold" if len(first.prepared.folds) > 1 else ""
        sheet.notes.append(f"Every row had {counted(trials, 'trial')}{each}, on validation only, over {what}.")
    if skipped := len(first.prepared.skipped):
        sheet.notes.append(_in(label, f"{counted(skipped, 'file')} left out, which each run lists with the reasons."))
    sheet.notes += [_in(label, warning) for one in done.values() for warning in one.run.record["warnings"]]


def _how_to_read(sheet: Sheet) -> Iterator[str]:
    if any(value.sd is not None for line in sheet.lines for value in line.ours.values()):
        yield "± is the SD over folds if there are several, and otherwise over seeds. So is the t interval."
    if any(line.bootstrap for line in sheet.lines):
        yield "The bootstrap interval also resamples the test set: its groups or, without any, its recordings."
    if any(line.comparison for line in sheet.lines):
        yield (
            f"The difference, with its 95% interval, is each row's score less that of {sheet.table.against}, counting "
            "every group once. Its p is paired over groups, with Holm's correction; p over seeds is a paired t-test."
        )
    if any(line.source == "quoted" for line in sheet.lines):
        yield "A row that is quoted only was not run here."
    kinds = {name.partition(".")[0] for line in sheet.lines for name in line.ours}
    yield from (note for kind, note in NOTES_OF_KINDS.items() if kind in kinds)


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _in(condition: str, text: str) -> str:
    return f"{condition}: {text}" if condition else text


def _short(path: str) -> str:
    """The dataset's name, without the folders above it, which would not belong in a paper."""
    location = Location.of(path)
    return location.parent.name if location.name == "manifest.csv" else location.name
