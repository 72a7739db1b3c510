"""Loading code late and quickly. A short run is mostly imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any


@contextmanager
def importing() -> Iterator[None]:
    """Holds off the garbage collector, whose passes over half-loaded libraries cost a third of importing torch."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def load(name: str) -> Any:
    """The object that `package.module:attribute` names."""
    with importing():
        return resolve_name(name)


def call(name: str, *arguments: Any) -> Any:
    """Lets the driver send a worker a function whose module it would rather not import itself."""
    return load(name)(*arguments)
