"""How much of the cluster each worker gets. A request that cannot fit is refused, where Ray would wait for ever."""

from dataclasses import dataclass

from affectlab.config.schema import TrainConfig
from affectlab.engine import cluster
from affectlab.errors import InputError

MAX_THREADS = 16  # more seldom speeds up one worker

Node = tuple[float, float]  # CPUs, GPUs


@dataclass(frozen=True)
class Placement:
    workers: int
    cpus: float  # of each worker
    gpus: float
    concurrent: int  # how many jobs fit at once

    @property
    def threads(self) -> int:
        return max(int(self.cpus), 1)

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


def nodes() -> list[Node]:
    cluster.connect()
    import ray

    return [(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in ray.nodes() if node["Alive"]]


def total_gpus() -> int:
    return int(sum(gpus for _, gpus in nodes()))


def place(train: TrainConfig, jobs: int, available: list[Node] | None = None) -> Placement:
    """Runs as many of the jobs at once as fit, and then shares the spare CPUs among them."""
    available = available or nodes()
    gpus = train.gpus if train.gpus is not None else float(any(node_gpus for _, node_gpus in available))

    def room(cpus: float) -> int:
        slots = (
            min(node_cpus / cpus, node_gpus / gpus if gpus else node_cpus / cpus) for node_cpus, node_gpus in available
        )
        return sum(int(count + 1e-9) for count in slots) // train.workers

    least = train.cpus or 1
    if not (concurrent := min(max(jobs, 1), room(least))):
        all_cpus, all_gpus = map(sum, zip(*available, strict=True))
        raise InputError(
            f"train.workers={train.workers} needs {train.workers * least:g} CPUs and {train.workers * gpus:g} GPUs, "
            f"but there are {all_cpus:g} and {all_gpus:g}. Lower train.workers, or train.cpus and train.gpus."
        )
    cpus = train.cpus or max(count for count in range(1, MAX_THREADS + 1) if room(count) >= concurrent)
    return Placement(train.workers, cpus, gpus, concurrent)
