"""The sections of a report on one run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from affectlab.analysis import figures
from affectlab.analysis.diagnostics import class_scores, reliability, worst_errors
from affectlab.analysis.groups import bootstrap, group_scores
from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.pages import Block, Note, Plot, Section, Table
from affectlab.analysis.tables import beside
from affectlab.analysis.verdicts import too_few
from affectlab.analysis.wording import counted, flattened, shown
from affectlab.errors import some

FOLDED_ABOVE, MOST_LISTED = 15, 1000

Record = Mapping[str, Any]
Stages = Sequence[Mapping[str, Any]]  # one model's stages.json
Previews = Callable[[Sequence[str]], Mapping[str, Mapping[str, Any]]]  # ids to, by id and input, a table's cell


def scored_sections(record: Record, outcomes: Outcomes, previews: Previews | None = None) -> list[Section]:
    record = {**record, "bootstrap": record.get("bootstrap") or bootstrap(outcomes)}
    return [
        Section("Scores", list(_scores(record))),
        Section("Classes", list(_classes(outcomes))) if outcomes.target.classifies else _regression(outcomes),
        Section("Groups", list(_groups(record, outcomes))),
        Section("Worst errors", list(_errors(outcomes, previews))),
    ]


def curves_section(record: Record, models: Sequence[Stages]) -> Section:
    histories: dict[str, list[figures.History]] = {}
    for stage in (stage for stages in models for stage in stages):
        if stage["history"] and stage["history"][-1]["number"]:
            histories.setdefault(stage["name"], []).append(stage["history"])
    caption = "A dot marks the epoch that was kept." + (" Each fold and seed has a line." if len(models) > 1 else "")
    metric = record["config"]["train"]["monitor"]
    return Section("Curves", [Plot(figures.curves(its, metric, name), caption) for name, its in histories.items()])


def record_section(record: Record, skipped: Sequence[Mapping[str, str]]) -> Section:
    """What it takes to repeat the run."""
    blocks: list[Block] = []
    if learned := list(flattened(record.get("learned", {}))):
        blocks.append(Table(["learned", "value"], learned))
    if dropped := record.get("dropped"):
        blocks.append(Table(["windows left out", "count"], list(dropped.items())))
    if skipped:
        blocks.append(_table(skipped, f"{counted(len(skipped), 'file')} left out", folded=True))
    made = {
        name: record[name] for name in ("run_id", "recipe", "data", "code", "versions", "placement") if name in record
    }
    for title, values in (("Settings", record["config"]), ("Data fingerprints, code and versions", made)):
        blocks.append(
            Table(["key", "value"], [(key, str(value)) for key, value in flattened(values)], title, folded=True)
        )
    return Section("Record", blocks)


def _scores(record: Record) -> Iterator[Block]:
    columns = {"validation": record["metrics"]["val"], "test": record["metrics"]["test"]} | beside(record, "test")

    def cell(value: Any) -> Any:
        return " to ".join(map(shown, value)) if isinstance(value, list) else value

    counts = ", ".join(f"{count:,} {side}" for side, count in record["counts"].items())
    models = f" Means of {len(record['runs'])} models." if "runs" in record else ""
    rows = [[metric, *(cell(its.get(metric)) for its in columns.values())] for metric in columns["test"]]
    yield Table(["", *columns], rows, f"Samples: {counts}.{models} The columns after test are on test too.")
    if warning := too_few(record["bootstrap"]):
        yield Note(warning)
    if readouts := record.get("readouts", {}).get("test"):
        yield _table([{"readout": name, **its} for name, its in readouts.items()], "Readouts, on test.")
    if uncalibrated := record.get("uncalibrated"):
        yield f"Uncalibrated, as no column has their labels: {some(uncalibrated)}."
    if members := record.get("runs"):
        each = [{"fold": one["fold"], "seed": str(one["seed"]), **one["metrics"]["test"]} for one in members]
        yield _table(each, "Each model's test scores", folded=True)


def _classes(outcomes: Outcomes) -> Iterator[Block]:
    pooled = f" Means over {len(outcomes.seeds)} seeds." if len(outcomes.seeds) > 1 else ""
    which = " of the most confused classes" if len(outcomes.target.names) > figures.MOST_NAMED else ""
    yield Plot(figures.confusion_matrix(outcomes), f"Confusion matrix{which}, on test.{pooled}")
    caption = f"Calibration, with an expected error of {reliability(outcomes).error:.3f}. Bars: the share of answers."
    yield Plot(figures.calibration(outcomes), caption)
    each = class_scores(outcomes)
    if len(each) > FOLDED_ABOVE:
        hardest = sorted((one for one in each if one["samples"]), key=lambda one: one["f1"])[:10]
        yield _table(hardest, "The classes with the lowest F1.")
    yield _table(each, "Scores per class")


def _regression(outcomes: Outcomes) -> Section:
    caption = "Calibration: predictions against labels, on test. On the dashed line they would be equal."
    return Section("Predictions", [Plot(figures.predicted_against_label(outcomes), caption)])


def _groups(record: Record, outcomes: Outcomes) -> Iterator[Block]:
    if outcomes.units.kind == "sample":
        return
    metric, kind = outcomes.target.metrics[0], outcomes.units.kind
    figure = figures.per_group(outcomes, metric, record["baseline"]["test"][metric])
    trivial = "majority class" if outcomes.target.classifies else "mean label"
    if len(outcomes.units) > 1:
        yield Plot(figure, f"Test {metric} per {kind}. The dashed line is the {trivial}, over all rows.")
    if len(outcomes.units) <= MOST_LISTED:
        scores = group_scores(outcomes)
        yield _table([{kind: name, **its} for name, its in scores.items()], f"Scores per {kind}")


def _errors(outcomes: Outcomes, previews: Previews | None) -> Iterator[Block]:
    if not (worst := worst_errors(outcomes)):
        yield "No test sample was wrong." if len(outcomes.seeds) < 2 else "No test sample was wrong for most seeds."
        return
    media = previews([row["id"] for row in worst]) if previews else {}
    hint = "" if previews else " --include-media adds the samples themselves."
    rows = [{**row, **media.get(row["id"], {})} for row in worst]
    yield _table(rows, f"On test, with at most one window of each recording.{hint}", folded=False)


def _table(rows: Sequence[Mapping[str, Any]], caption: str, folded: bool | None = None) -> Table:
    """A column that is empty in every row is left out."""
    header = [
        name
        for name in dict.fromkeys(name for row in rows for name in row)
        if any(row.get(name) is not None for row in rows)
    ]
    caption += f" (the first {MOST_LISTED:,})" if len(rows) > MOST_LISTED else ""
    cells = [[row.get(name) for name in header] for row in rows[:MOST_LISTED]]
    return Table(header, cells, caption, len(rows) > FOLDED_ABOVE if folded is None else folded)
