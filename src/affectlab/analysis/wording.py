"""Numbers and users' text as they are shown, in a terminal, a page or a figure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from affectlab.target import COSTS

_CONTROLS = {
    code: ascii(chr(code))[1:-1] for code in (*range(32), *range(127, 160), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF)
}


def printable(text: str) -> str:
    """With escapes in place of the characters that steer a terminal, or that XML and UTF-8 cannot hold."""
    return text.translate(_CONTROLS)


def shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(f'{one:g}' if isinstance(one, float) else str(one) for one in value)}]"
    if isinstance(value, float) and 1e-4 <= abs(value) < 0.01:
        return f"{value:.{4 if abs(value) >= 1e-3 else 5}f}"
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:.2e}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def signed(value: float) -> str:
    return f"{value:+.3f}" if value == 0 or 0.001 <= abs(value) < 1e5 else f"{value:+.1e}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_keys(keys: Iterable[str]) -> list[str]:
    """Keys are cut to their last part where that is enough to tell them apart."""
    keys = list(keys)
    short = [key.rpartition(".")[2] for key in keys]
    return short if len(set(short)) == len(short) else keys


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in zip(short_keys(values), values.values(), strict=True))


def objective_title(metric: str) -> str:
    return f"{metric} ({COSTS[metric]})" if metric in COSTS else f"val {metric}"


def trial_counts(trials: Sequence[Mapping[str, Any]]) -> str:
    states = Counter(trial["state"].lower().replace("fail", "failed") for trial in trials)
    each = ", ".join(f"{count:,} {state}" for state, count in states.items())
    return counted(len(trials), "trial") + (f" ({each})" if each else "")


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        yield from flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(f"{prefix}{name}", value)]
