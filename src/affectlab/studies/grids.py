"""A filled table as text for people, and as one record for each line for programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from affectlab.analysis.verdicts import FEWEST_UNITS
from affectlab.studies.quantities import GAIN, title_of
from affectlab.studies.sheets import Line, Sheet
from affectlab.studies.values import Value

SUFFIXES = {"quoted": " (quoted only)", "not run": " (not run)", "failed": " (failed)"}
TESTS = ("95%", "Difference", "p over")  # how the headings of intervals and tests begin
WIDEST = 9  # columns

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grid:
    title: str
    marks: Sequence[str]  # what must not be missed
    header: Sequence[str]
    rows: Rows
    labels: int  # how many columns, from the left, are not numbers
    verdicts: Sequence[str]
    notes: Sequence[str]

    @property
    def parts(self) -> list[Rows]:
        """Each begins with its header. A wide table is two: the scores, and then their intervals and tests."""
        every, numbers = [self.header, *self.rows], range(self.labels, len(self.header))
        tests = [at for at in numbers if self.header[at].startswith(TESTS) or self.header[at] == "p"]
        if len(self.header) <= WIDEST or not tests:
            return [every]

        def part(columns: Sequence[int]) -> Rows:
            cut = [[*row[: self.labels], *(row[at] for at in columns)] for row in every]
            return [row for row in cut if any(row[self.labels :]) or (row[0] and not self.header[0])]

        return [[[cell for at, cell in enumerate(row) if at not in tests] for row in every], part(tests)]


def grid_of(sheet: Sheet) -> Grid:
    """A column with nothing in it is left out."""
    lines = sheet.lines
    before = [None, *(line.condition for line in lines)]
    labels = {
        "": [line.condition if line.condition != its else "" for line, its in zip(lines, before, strict=False)],
        "Model": [line.row + SUFFIXES.get(line.source, "") for line in lines],
        "Class": [line.of_class for line in lines],
    }
    columns = [
        *labels.items(),
        *(column for name in sheet.columns for column in _columns_of(sheet, name)),
        ("p", [_paired_p(line) for line in lines]),
        ("p over seeds", [_p(_seed_p(line)) for line in lines]),
    ]
    header, cells = zip(*(column for column in columns if any(column[1])), strict=True)
    notes = [*_protocols("Ours", sheet.protocols), *_protocols("The paper's", sheet.paper_protocols), *sheet.notes]
    rows = list(zip(*cells, strict=True))
    return Grid(sheet.title, sheet.marks, header, rows, sum(map(any, labels.values())), sheet.verdicts, notes)


def _columns_of(sheet: Sheet, name: str) -> Iterator[tuple[str, list[str]]]:
    title = "Difference" if name == GAIN else name.split(".", 2)[2] if name.count(".") > 1 else title_of(name)
    paper = [line.paper.get(name, "") for line in sheet.lines]
    yield f"{title}, ours" if any(paper) else title, [_ours(line, name) for line in sheet.lines]
    yield f"{title}, paper", paper
    values = [line.ours.get(name) if line.lead == name else None for line in sheet.lines]
    yield "95% t interval", [_interval(value.interval) if value else "" for value in values]
    yield "95% bootstrap", [_interval(line.bootstrap) if line.lead == name else "" for line in sheet.lines]


def records_of(sheet: Sheet) -> list[dict[str, Any]]:
    """Every record has the same fields, and says by itself what its numbers are."""
    columns = sheet.columns
    quoted = {name for line in sheet.lines for name in line.paper}

    def record(line: Line) -> dict[str, Any]:
        found: dict[str, Any] = {"condition": line.condition, "row": line.row}
        found |= {"class": line.of_class} if sheet.table.show == "classes" else {}
        found["source"] = line.source
        for name in columns:
            value = line.ours.get(name)
            low, high = (value and value.interval) or (None, None)
            found |= {name: value and value.mean, f"{name}_sd": value and value.sd}
            found |= {f"{name}_low": low, f"{name}_high": high}
            found |= (
                {f"{name}_paper": float(line.paper[name]) if name in line.paper else None} if name in quoted else {}
            )
        low, high = line.bootstrap or (None, None)
        uncalibrated = [name for name, value in line.ours.items() if value.uncalibrated]
        return found | {
            "tested_metric": line.lead or None,
            "bootstrap_low": low,
            "bootstrap_high": high,
            "p_value": line.comparison and line.comparison["p_value"],
            "p_over_seeds": _seed_p(line),
            "verdict": line.comparison and line.comparison["verdict"],
            "data": ("synthetic" if sheet.synthetic else "real") if line.ours else None,
            "size": ("quick" if sheet.quick else "full") if line.ours else None,
            "protocol": sheet.protocols.get(line.condition) if line.ours else None,
            "paper_protocol": sheet.paper_protocols.get(line.condition) if line.paper else None,
            "note": line.why or (f"uncalibrated: {', '.join(uncalibrated)}" if uncalibrated else None),
            "run_id": line.run_id,
        }

    return list(map(record, sheet.lines))


def _ours(line: Line, name: str) -> str:
    if (value := line.ours.get(name)) is None:
        return ""
    if name == GAIN:
        return _signed(value.mean) + (f" ({' to '.join(map(_signed, value.interval))})" if value.interval else "")
    if line.source == "ours" and line.run_id is None:  # the gap between two runs
        return _signed(value.mean)
    return _number(value) + " (best)" * (line.best and name == line.lead) + " (uncalibrated)" * value.uncalibrated


def _signed(value: float) -> str:
    return f"{value:+.{4 if 0 < abs(value) < 0.001 else 3}f}"


def _number(value: Value) -> str:
    digits = 3 if abs(value.mean) < 10 else 1
    return f"{value.mean:.{digits}f}" + (f" ± {value.sd:.{digits}f}" if value.sd is not None else "")


def _interval(interval: Sequence[float] | None) -> str:
    return " to ".join(f"{end:.3f}" for end in interval) if interval else ""


def _paired_p(line: Line) -> str:
    if not line.comparison:
        return ""
    if line.comparison["units"] < FEWEST_UNITS:
        return f"too few {line.comparison['unit']}s"
    if 0 < line.comparison["differing"] < FEWEST_UNITS:
        return "too few differ"
    return _p(line.comparison["p_value"])


def _seed_p(line: Line) -> float | None:
    test = line.comparison and line.comparison["seed_test"]
    return test["p_value"] if test else None


def _p(value: float | None) -> str:
    return "" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _protocols(whose: str, by_condition: dict[str, str]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for condition, protocol in by_condition.items():
        alike.setdefault(protocol, []).append(condition)
    where = {protocol: f" ({'; '.join(its)})" if len(alike) > 1 else "" for protocol, its in alike.items()}
    return [f"{whose}{where[protocol]}: {protocol.rstrip('.')}." for protocol in alike]
