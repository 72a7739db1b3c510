"""Hevner's ring of eight emotions (1936), on which neighbours are alike."""

from collections.abc import Sequence

from affectlab.errors import InputError, some
from affectlab.target import Target

RING = ("dignified", "sad", "dreamy", "serene", "playful", "happy", "exciting", "vigorous")


def places(target: Target, ring: Sequence[str]) -> tuple[int, ...]:
    """Each class's place on `ring`, or else on Hevner's. Classes that are not all on hers have no ring."""
    order, names = [name.casefold() for name in ring or RING], [name.casefold() for name in target.names]
    if ring and not target.classifies:
        raise InputError("model.ring orders classes, but the task is regression. Remove it.")
    if len(set(order)) < len(order):
        raise InputError("model.ring names a class twice. List each once, in its order round the ring.")
    strangers = [name for name in target.names if name.casefold() not in order]
    if ring and strangers:
        raise InputError(f"model.ring lacks {some(strangers)}. List every class, in its order round the ring.")
    return () if strangers or not target.classifies else tuple(map(order.index, names))


def likeness(count: int, ring: Sequence[int], size: int, neighbours: float) -> list[list[float]]:
    """Row `i` is the emotion vector of class `i` (Eq. 1 and 2): 1 for itself, and `neighbours` on either side."""

    def alike(one: int, other: int) -> float:
        return neighbours if ring and (ring[one] - ring[other]) % size in (1, size - 1) else 0.0

    return [[1.0 if one == other else alike(one, other) for other in range(count)] for one in range(count)]
