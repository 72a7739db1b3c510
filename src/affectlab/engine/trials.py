"""One trial of a search: its job, and what it reports to the scheduler."""

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import ray

from affectlab.config.recipes import Recipe
from affectlab.engine import launching
from affectlab.engine.placement import Placement
from affectlab.engine.plan import Job, plan
from affectlab.engine.preparation import FoldData
from affectlab.imports import call, load
from affectlab.places import Places
from affectlab.target import direction
from affectlab.tracking.runs import STAGES, STOP, folder_of, kept_epoch

Stages = list[dict[str, Any]]
Report = dict[str, Any]
Shared = list["ray.ObjectRef[Common]"]  # in a list, so that Ray passes the reference and each process fetches it once


@dataclass(frozen=True, eq=False)
class Common:
    """What all trials of a search share."""

    places: Places
    recipe: Recipe
    data: FoldData
    placement: Placement
    metric: str
    prune: bool
    max_epochs: int
    upstream: frozenset[str]  # the stages that some trial builds on
    measures_costs: bool

    @property
    def trains_in_actor(self) -> bool:
        return self.placement.workers == 1 and self.placement.gpus > 0


def reports(shared: Shared, run_id: str, params: str) -> Generator[Report, None, None]:
    """One for each epoch of the last stage but the final one, so a trial that has run to its end is not pruned.

    The last says that the trial is complete, and what its model costs if that is wanted.
    """
    common = fetch(shared[0])
    recipe = common.recipe.with_values(json.loads(params))
    job = plan(common.places, recipe, common.data, common.placement.device, folder_of(common.places, run_id))
    if common.placement.workers == 1:
        progress = load("affectlab.engine.execution:execute_alone")(job, common.placement.threads)
    else:
        progress = _through_ray_train(job, common.placement)
    reported = 0
    with closing(progress):
        for stages in progress:
            history = stages[-1]["history"] if common.prune and len(stages) == len(job.steps) else []
            for _ in history[reported:]:
                reported += 1
                if not history[-1]["last"]:
                    yield standing(history[:reported], common.metric) | {"key": stages[-1]["key"]}
    yield {"done": True, "complete": True, "costs": json.dumps(_costs(job, common) if common.measures_costs else {})}


def standing(history: Sequence[Mapping[str, Any]], metric: str) -> Report:
    """What the scheduler knows of a trial after these epochs."""
    val = kept_epoch(history)["val"]
    return {"epoch": history[-1]["number"], "merit": direction(metric) * val[metric], "val": json.dumps(val)}


def _costs(job: Job, common: Common) -> Any:
    measure, placement = "affectlab.engine.costs:measure", common.placement
    if placement.workers == 1:
        return call(measure, job)
    task = ray.remote(call).options(num_cpus=placement.cpus, num_gpus=placement.gpus, scheduling_strategy="DEFAULT")
    return ray.get(task.remote(measure, job))


@lru_cache(maxsize=1)
def fetch(reference: "ray.ObjectRef[Common]") -> Common:
    return ray.get(reference)


def _through_ray_train(job: Job, placement: Placement) -> Iterator[Stages]:
    future, stop = launching.start(job, placement)
    try:
        while not wait([future], launching.POLL_SECONDS).done:
            if stages := (job.folder / STAGES).read_json_or([]):
                yield stages
        launching.finish(future)
    finally:
        stop()
        wait([future])
        (job.folder / STOP).remove()
