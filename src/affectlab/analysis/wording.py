"""Numbers and users' text as they are shown, in a terminal, a page or a figure."""

from collections.abc import Iterable, Mapping
from typing import Any

_CONTROLS = {
    code: ascii(chr(code))[1:-1] for code in (*range(32), *range(127, 160), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF)
}


def printable(text: str) -> str:
    """With escapes in place of the characters that steer a terminal, or that XML and UTF-8 cannot hold."""
    return text.translate(_CONTROLS)


def shown(value: Any) -> str:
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
