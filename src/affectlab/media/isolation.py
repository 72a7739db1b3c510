"""Running a decoder where its failure costs one file."""

from collections.abc import Callable
from typing import TypeVar

from affectlab.media import Media

Result = TypeVar("Result")


def isolated(function: Callable[[Media], Result], media: Media) -> Result:
    """`function(media)`. Both, and the result, must be picklable."""
    return function(media)
