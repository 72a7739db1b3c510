from pathlib import Path
from typing import Any

from affectlab.config import documents
from affectlab.config.recipes import shipped_recipes
from affectlab.config.spaces import shipped_spaces
from affectlab.datasets.formats import FORMATS
from affectlab.studies.files import shipped_studies
from affectlab.workload import installed


def catalog() -> dict[str, Any]:
    """The installed workloads, recipes, studies, search spaces and dataset formats, each name with its description."""
    return {
        "workloads": {name: workload.summary for name, workload in installed().items()},
        "recipes": {name: _description(file) for name, file in shipped_recipes().items()},
        "studies": {name: _description(file) for name, file in shipped_studies().items()},
        "search_spaces": {name: _description(file) for name, file in shipped_spaces().items()},
        "formats": dict(FORMATS),
    }


def _description(file: Path) -> str:
    return str(documents.parse_mapping(file.read_bytes(), str(file)).get("description", ""))
