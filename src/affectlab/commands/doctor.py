import os
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from affectlab.config import keys
from affectlab.config.schema import Config
from affectlab.datasets.reading import read_dataset
from affectlab.engine import cluster
from affectlab.engine.autoscaling import possible_workers
from affectlab.engine.checks import PROBED, check_nodes
from affectlab.engine.study import open_storage
from affectlab.errors import AffectLabError
from affectlab.places import Places
from affectlab.storage import Location
from affectlab.tracking.connection import connected, described, without_password
from affectlab.tracking.mirror import experiment_id

NETWORK_DISKS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs")


def doctor(path: str | os.PathLike[str] | None = None, *settings: keys.Overrides) -> dict[str, Any]:
    """Checks every node's versions, GPUs and storage, that each reads the dataset at `path`, and both databases."""
    places, files = Places.from_environment(), _some_files(path, settings) if path else []
    with cluster.ending_on_interrupt():
        nodes = check_nodes(places, files, thorough=True)
    services = {
        "tracking": _service(places.tracking_uri, lambda: _write_to_mlflow(places)),
        "studies": _service(places.study_uri, lambda: _write_a_study(places)),
    }
    problems = [f"Node {node.address} {problem}" for node in nodes for problem in node.problems.values()]
    problems += [service["problem"] for service in services.values() if service["problem"]]
    in_home = any(service["address"].startswith("sqlite") for service in services.values())
    if in_home and (disk := _disk_of(places.home)).removeprefix("fuse.").startswith(NETWORK_DISKS):
        problems.append(f"{places.home} is on {disk}, where SQLite can corrupt. Set AFFECTLAB_HOME to a local disk.")
    return {
        "ok": not problems,
        "problems": problems,
        "nodes": list(map(asdict, nodes)),
        "autoscaling": [{"cpus": cpus, "gpus": gpus} for cpus, gpus in possible_workers()],
        "storage": str(places.storage),
        "files_read": len(files),
        **services,
    }


def _some_files(path: str | os.PathLike[str], settings: tuple[keys.Overrides, ...]) -> list[Location]:
    values = keys.parse_overrides([*settings, {"data.path": os.fspath(path)}])
    recordings = read_dataset(keys.build(Config, keys.flatten(Config, values)).data).recordings
    return [source.location for one in recordings[:: len(recordings) // PROBED + 1] for source in one.sources.values()]


def _service(address: str, write: Callable[[], None]) -> dict[str, Any]:
    """Only a command's driver uses the databases, so only it is checked."""
    shown, problem = without_password(address), None
    try:
        write()
    except AffectLabError as error:
        problem = str(error)
    except Exception as error:  # of the database's driver
        problem = f"{shown} cannot be written: {described(error)}. Check its user's rights."
    return {"address": shown, "problem": problem}


def _write_to_mlflow(places: Places) -> None:
    with connected(places) as client, tempfile.NamedTemporaryFile() as file:
        run_id = client.create_run(experiment_id(client, places), run_name="doctor").info.run_id
        try:
            client.log_artifact(run_id, file.name)
        finally:
            client.set_terminated(run_id)
            client.delete_run(run_id)


def _write_a_study(places: Places) -> None:
    from optuna.study import StudyDirection

    storage = open_storage(places)
    storage.delete_study(storage.create_new_study([StudyDirection.MAXIMIZE], f"doctor-{uuid.uuid4().hex}"))


def _disk_of(folder: Path) -> str:
    """The kind of file system."""
    holders = [disk for disk in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(disk.mountpoint)]
    return str(max(holders, key=lambda disk: len(disk.mountpoint)).fstype) if holders else ""
