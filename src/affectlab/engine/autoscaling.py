"""The worker nodes that an autoscaler may add. Ray tells a job only of those that are up."""

import os
import re
from pathlib import Path

import yaml

from affectlab.engine import cluster
from affectlab.errors import InputError

Node = tuple[float, float]  # CPUs, GPUs

LAUNCHER_FILE = "~/ray_bootstrap_config.yaml"  # which `ray up` leaves on the head
GROUP = re.compile(r"(\d{1,4})x(\d+(?:\.\d+)?)cpu(?:\+(\d+)gpu)?")


def possible_workers() -> list[Node]:
    """With every group at its largest. Empty for a cluster of a fixed size."""
    if not cluster.is_remote():
        return []
    if declared := os.environ.get("AFFECTLAB_AUTOSCALE"):
        return [node for group in declared.split(",") for node in _declared(group)]
    return _launched()


def _declared(group: str) -> list[Node]:
    if not (found := GROUP.fullmatch(group.replace(" ", "").lower())):
        raise InputError(f"AFFECTLAB_AUTOSCALE cannot hold `{group}`. List worker groups as in 4x8cpu+1gpu,10x16cpu.")
    return [(float(found[2]), float(found[3] or 0))] * int(found[1])


def _launched() -> list[Node]:
    file = Path(LAUNCHER_FILE).expanduser()
    config = (yaml.safe_load(file.read_bytes()) if file.is_file() else None) or {}
    workers: list[Node] = []
    for group in config.get("available_node_types", {}).values():
        size = group.get("resources", {}).get("CPU", 0), group.get("resources", {}).get("GPU", 0)
        workers += [size] * group.get("max_workers", config.get("max_workers", 0))
    return workers
