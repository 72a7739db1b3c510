"""Parsing a file once for all the recordings that name it, as a long one is opened for each of its trials."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from affectlab.media import Media, Upload

Parsed = TypeVar("Parsed")


def notes_on(media: Media) -> dict[Hashable, Any]:
    """A place for what is known of a file. The last few files' are kept; an upload's goes when the upload does."""
    if isinstance(media, Upload):
        return media.opened
    identity = media.identity()
    return {} if identity is None else _notes(identity)


def remembered(parse: Callable[..., Parsed], media: Media, *settings: Hashable) -> Parsed:
    """`parse(media, *settings)`, which must not depend on the span."""
    if (key := (parse, *settings)) not in (notes := notes_on(media)):
        notes[key] = parse(media, *settings)
    parsed: Parsed = notes[key]
    return parsed


@lru_cache(maxsize=4)
def _notes(identity: Hashable) -> dict[Hashable, Any]:
    return {}
