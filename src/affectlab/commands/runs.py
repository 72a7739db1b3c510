from datetime import UTC, datetime
from itertools import islice
from typing import Any

from affectlab.errors import InputError
from affectlab.places import Places
from affectlab.tracking import liveness
from affectlab.tracking.runs import Run, newest_first, open_run

FIELDS = ("run_id", "kind", "name", "status", "recipe", "protocol", "metrics", "baseline", "params", "state", "error")


def runs(parent: str | None = None, limit: int = 20) -> dict[str, Any]:
    """The newest runs or, given the id of one, its trials or members. A `limit` of 0 lists them all."""
    if limit < 0:
        raise InputError(f"The limit cannot be {limit}. Give a count, or 0 for all runs.")
    places = Places.from_environment()
    liveness.close_abandoned(places)
    opened = open_run(places, parent) if parent else None
    found = list(islice(newest_first(places, opened), limit or None))
    return {"runs": [_described(run) for run in found or ([opened] if opened else [])]}


def _described(run: Run) -> dict[str, Any]:
    record = run.record
    return {field: record.get(field) for field in FIELDS} | {
        "started": datetime.fromtimestamp(record["started"], UTC).isoformat(timespec="seconds"),
        "seconds": record["ended"] - record["started"] if "ended" in record else None,
        "folder": str(run.folder),
    }
