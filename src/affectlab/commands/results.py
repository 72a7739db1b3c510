"""A finished run, as `train` and `sweep` return it."""

from typing import Any

from affectlab.places import Places
from affectlab.tracking.runs import MIRROR, PREDICTIONS, SKIPPED, open_run

FIELDS = (
    *("run_id", "recipe", "protocol", "counts", "metrics", "intervals", "baseline", "stimulus_baseline", "per_target"),
    *("sd", "intervals_over", "bootstrap", "per_group"),
    *("readouts", "uncalibrated", "learned", "stages", "runs", "dropped", "warnings"),
)


def result_of(places: Places, run_id: str, registering: str | None) -> dict[str, Any]:
    run = open_run(places, run_id)
    mirrored = (run.folder / MIRROR).read_json_or({})
    result = {field: run.record[field] for field in FIELDS if field in run.record}
    registered = mirrored.get("registered") if mirrored.get("registered", {}).get("name") == registering else None
    if registering and not registered:
        note = (
            f"MLflow could not be reached, so {registering} is not registered yet. The next train or sweep does that."
        )
        result["warnings"] = [*result["warnings"], note]
    return result | {
        "skipped": (run.folder / SKIPPED).read_json(),
        "predictions": str(run.folder / PREDICTIONS),
        "folder": str(run.folder),
        "mlflow_run_id": mirrored.get("run_id"),
        "registered": registered,
    }
