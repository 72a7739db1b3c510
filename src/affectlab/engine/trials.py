"""One trial of a search: its job, and what it reports to the scheduler."""

import json
from collections.abc import Generator, Iterator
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
from affectlab.imports import load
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

    @property
    def trains_in_actor(self) -> bool:
        return self.placement.workers == 1 and self.placement.gpus > 0


def reports(shared: Shared, run_id: str, params: str) -> Generator[Report, None, None]:
    """One for each epoch of the last stage but the final one, so a trial that has run to its end is not pruned."""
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
            for epoch in history[reported:]:
                reported += 1
                if not history[-1]["last"]:
                    val = kept_epoch(history[:reported])["val"]
                    merit = direction(common.metric) * val[common.metric]
                    yield {"epoch": epoch["number"], "merit": merit, "val": json.dumps(val), "key": stages[-1]["key"]}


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
