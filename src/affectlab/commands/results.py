"""A finished run, as `train` and `sweep` return it, and as `compare` and `report` are given it."""

from typing import Any

import pyarrow as pa

from affectlab.analysis.predictions import read_table
from affectlab.errors import InputError
from affectlab.places import Places
from affectlab.tracking.registry import open_model
from affectlab.tracking.runs import MIRROR, PREDICTIONS, RUN_ID, SKIPPED, Run, newest_first, open_run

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


def named_run(places: Places, name: str) -> Run:
    """`name` is a run id, a sweep's name, or a registered model, which stands for the run that tested it."""
    if RUN_ID.fullmatch(name):
        return open_run(places, name)
    if sweep := next(
        (run for run in newest_first(places) if (run.record["kind"], run.record["name"]) == ("sweep", name)), None
    ):
        return sweep
    try:
        return open_run(places, open_model(places, name).run_id.partition(".")[0])
    except InputError as error:
        raise InputError(
            f"{name} is not a run id, a sweep or a registered model. `affectlab runs` lists the runs."
        ) from error


def tested(places: Places, run: Run) -> tuple[Run, pa.Table]:
    """The run that holds this one's test scores, which for a sweep is its winner, and its predictions."""
    record = run.record
    if record["kind"] == "trial":
        raise InputError(f"{run.id} is a trial, and trials never see the test set. Use its sweep, {run.parent_id}.")
    if record["status"] != "FINISHED":
        raise InputError(f"Run {run.id} has no test scores, as it is {record['status']}. Choose a finished run.")
    if record["kind"] == "sweep":
        return tested(places, open_run(places, record["model"]))
    if "test" not in record.get("metrics", {}):
        raise InputError(f"Run {run.id} was fitted on all rows and not tested. Use its folds, {run.parent_id}.")
    try:
        return run, read_table(run.folder / PREDICTIONS)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{run.folder / PREDICTIONS} is missing or damaged. Restore it, or train again.") from error
