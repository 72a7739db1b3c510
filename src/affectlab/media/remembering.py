"""Parsing a file once for all the recordings that name it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from affectlab.media import Media

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class _File:
    identity: Hashable
    media: Media = field(compare=False)


def remembered(parse: Callable[..., Parsed], media: Media, *settings: Hashable) -> Parsed:
    """`parse(media, *settings)`, which must not depend on the span. An upload is never kept."""
    if (identity := media.identity()) is None:
        return parse(media, *settings)
    parsed: Parsed = _parse(parse, _File(identity, media), *settings)
    return parsed


@lru_cache(maxsize=4)
def _parse(parse: Callable[..., Any], file: _File, *settings: Hashable) -> Any:
    return parse(file.media, *settings)
