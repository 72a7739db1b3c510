"""Short, stable hashes: cache keys, fingerprints and seeds."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


def digest_bytes(parts: Iterable[bytes | memoryview]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.hexdigest()[:32]


def digest(*values: object) -> str:
    """Hashes anything that JSON can hold. The order of a mapping's keys does not matter."""
    return digest_bytes([json.dumps(values, sort_keys=True).encode()])


def derive_seed(*values: object) -> int:
    return int(digest(*values)[:8], 16)


@cache
def release(library: str) -> str:
    """Its version without the build, such as `+cpu`, in which the nodes of one cluster may differ."""
    return version(library).partition("+")[0]


@cache
def code_version(module: str) -> str:
    """Hashes the source of a module, or of all the modules in a package, without running it."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    origin = Path(spec.origin)
    files = sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else [origin]
    return digest_bytes(file.read_bytes() for file in files)
