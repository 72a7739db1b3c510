"""Files from the model hub. One that is staged or cached is used without asking the hub, which a node may not reach."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from affectlab.storage import Location

Staged = dict[str, Location]  # by repository and file

_staging: ContextVar[tuple[Location, Staged | None] | None] = ContextVar("staging", default=None)


@contextmanager
def staged_in(folder: Location, adding: Staged | None = None) -> Iterator[None]:
    """Files are looked for in `folder` first. With `adding`, each that is asked for is put there, and listed."""
    token = _staging.set((folder, adding))
    try:
        yield
    finally:
        _staging.reset(token)


def fetch(repository: str, name: str) -> str:
    """The file's path on this machine, after a download if that is needed."""
    return find(repository, name) or hf_hub_download(repository, name)


def find(repository: str, name: str) -> str | None:
    """The file's path, if it can be had without the hub."""
    cached = file if isinstance(file := try_to_load_from_cache(repository, name), str) else None
    if not (staging := _staging.get()):
        return cached
    folder, adding = staging
    staged = folder / repository / name
    if adding is not None:
        adding[f"{repository}/{name}"] = staged
        if not staged.is_file():
            with Path(cached or hf_hub_download(repository, name)).open("rb") as source, staged.writing() as stream:
                shutil.copyfileobj(source, stream)
    # Staged weights come first, so that all nodes have the same ones whatever their own caches hold.
    return str(staged.local()) if staged.is_file() else cached
