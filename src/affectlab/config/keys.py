"""Dotted keys such as `train.lr`: reading them from arguments, and turning them into a checked config."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeGuard, TypeVar, get_args, get_origin

from pydantic import ValidationError

from affectlab.config import documents
from affectlab.config.schema import Section
from affectlab.errors import InputError, suggestion

S = TypeVar("S", bound=Section)

Overrides = str | Mapping[str, Any] | Iterable[str]  # "key=value", several of those, or {key: value}


def parse_overrides(overrides: Iterable[Overrides]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for override in overrides:
        if isinstance(override, Mapping):
            values.update({key: _plain(value) for key, value in override.items()})
        elif not isinstance(override, str):
            values.update(parse_overrides(override))
        else:
            key, equals, text = override.partition("=")
            if not equals:
                raise InputError(f"`{override}` is not a setting. Write it as key=value, with no spaces around the =.")
            structured = text.startswith(("[", "{")) or text in ("", "null")
            values[key.strip()] = documents.parse(text, f"The value of {key}") if structured else text
    return values


def flatten(schema: type[Section], values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested or dotted keys, as dotted keys that end at single values. An unknown key is an error."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        _, annotation = _walk(schema, key)
        if not _is_section(annotation) and get_origin(annotation) is not dict:
            flat[key] = value
        elif isinstance(value, Mapping):
            flat.update(flatten(schema, value, f"{key}."))
        elif value is not None:
            example = next(iter(annotation.model_fields)) if _is_section(annotation) else "NAME"
            raise InputError(
                f"{key} holds other keys and cannot be {value}. Set one of them, as in {key}.{example}=..."
            )
    return flat


def build(schema: type[S], flat: Mapping[str, Any]) -> S:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = _walk(schema, key)[0]
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = value
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should", 1)
        whole_section = isinstance(first["input"], dict) and first["type"] == "value_error"
        raise InputError(reason if whole_section else f"{key} cannot be {first['input']!r}: {reason}.") from error


def dotted(config: Section) -> dict[str, Any]:
    return flatten(type(config), config.model_dump(mode="json"))


def updated(config: S, values: Mapping[str, Any]) -> S:
    return build(type(config), dotted(config) | flatten(type(config), values))


def _walk(schema: type[Section], key: str) -> tuple[list[str], Any]:
    """The steps of a key, and the type at its end. A name in a mapping, such as a class, may itself hold dots."""
    steps: list[str] = []
    annotation: Any = schema
    rest = key.split(".")
    while rest:
        if _is_section(annotation) and rest[0] in annotation.model_fields:
            steps.append(rest.pop(0))
            annotation = annotation.model_fields[steps[-1]].annotation
        elif get_origin(annotation) is dict:
            annotation = get_args(annotation)[1]
            taken = 1 if _is_section(annotation) else len(rest)
            steps.append(".".join(rest[:taken]))
            del rest[:taken]
        else:
            raise InputError(f"There is no key {key}. {_nearest(schema, annotation, steps, key)}")
    return steps, annotation


def _nearest(schema: type[Section], reached: Any, steps: list[str], key: str) -> str:
    beside = list(known_keys(reached, ".".join(steps)))
    last = key.rpartition(".")[2]
    elsewhere = [known for known in known_keys(schema) if known.rpartition(".")[2] == last]
    return f"Did you mean {elsewhere[0]}?" if elsewhere else suggestion(key, beside)


def known_keys(annotation: Any, key: str = "") -> Iterator[str]:
    if not _is_section(annotation):
        yield key
        return
    for name, field in annotation.model_fields.items():
        yield from known_keys(field.annotation, f"{key}.{name}".lstrip("."))


def _is_section(annotation: Any) -> TypeGuard[type[Section]]:
    return isinstance(annotation, type) and issubclass(annotation, Section)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
