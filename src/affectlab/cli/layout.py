"""The pieces that results are shown with. Users' text is never read as markup."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from affectlab.errors import some

out = Console(markup=False, highlight=False, emoji=False)
if not out.is_terminal:
    out.width = 200  # a pipe or a log file has no width to fit

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def line(text: str = "", style: str = "") -> None:
    out.print(text.translate(_CONTROLS), style=style, soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    rows = list(rows)
    drawn = Table(box=None, header_style="bold", pad_edge=False)
    for at, title in enumerate(header):
        numeric = any(isinstance(row[at], int | float) for row in rows)
        drawn.add_column(Text(title), justify="right" if numeric else "left", overflow="fold", no_wrap=at == 0)
    for row in rows:
        drawn.add_row(*(Text(shown(cell).translate(_CONTROLS)) for cell in row))
    out.print(drawn)


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:.2e}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def scores(result: Mapping[str, Any]) -> None:
    """Each side's metrics, with the intervals and the baselines beneath, and the protocol that they hold under."""
    sides = result["metrics"]
    metrics = [name for name in next(iter(sides.values())) if name != "loss"]
    trivial = "majority class" if "accuracy" in metrics else "mean label"
    rows: list[list[Any]] = []
    for side, values in sides.items():
        rows.append([side, result["counts"][side], *(values[name] for name in metrics)])
        if side == "val":
            continue
        if intervals := result.get("intervals"):
            for end, title in enumerate(("  95% interval from", "  to")):
                rows.append([title, None, *(intervals[side][name][end] for name in metrics)])
        beside = {trivial: result["baseline"][side], "stimulus alone": result.get("stimulus_baseline", {}).get(side)}
        for title, others in (beside | result.get("per_target", {}).get(side, {})).items():
            if others:
                rows.append([f"  {title}", None, *(others[name] for name in metrics)])
    table(["", "samples", *metrics], rows)
    if readouts := result.get("readouts", {}).get("test"):
        table(["on test", *next(iter(readouts.values()))], ([name, *its.values()] for name, its in readouts.items()))
    if uncalibrated := result.get("uncalibrated"):
        line(f"Uncalibrated, as no column has their labels: {some(uncalibrated)}")
    line(f"Protocol: {result['protocol']}")


def notes(result: Mapping[str, Any], most: int = 5) -> None:
    """Skipped files by reason, and warnings."""
    by_reason: dict[str, list[str]] = {}
    for skipped in result.get("skipped", []):
        by_reason.setdefault(skipped["reason"], []).append(skipped["path"])
    for reason, paths in list(by_reason.items())[:most]:
        line(f"Skipped {some(paths, 2 if len(paths) > 3 else 3)}: {reason}", "yellow")
    if rest := sum(map(len, list(by_reason.values())[most:])):
        line(f"Skipped {rest:,} more, which --json lists", "yellow")
    for warning in result.get("warnings", []):
        line(f"Warning: {warning}", "yellow")


def next_step(*words: object, program: str = "affectlab") -> None:
    line()
    line(f"Next: {shlex.join([program, *map(str, words)])}", "cyan")
