import os
from pathlib import Path
from typing import Any

from affectlab.errors import InputError
from affectlab.imports import call
from affectlab.workload import find_workload


def synth(workload: str, folder: str | os.PathLike[str], seed: int = 0) -> dict[str, Any]:
    """Writes a synthetic dataset with a planted signal. `settings` in the result are the keys that train on it."""
    writer = find_workload(workload).synthesize
    path = Path(os.path.abspath(Path(folder).expanduser()))
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise InputError(f"{path} is not empty, and nothing in it will be overwritten. Name a new folder.")
        settings = call(writer, path, abs(seed))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Name another folder.") from error
    return {"workload": workload, "path": str(path), "manifest": str(path / "manifest.csv"), "settings": settings}
