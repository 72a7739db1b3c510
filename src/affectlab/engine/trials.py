"""The Tune actor, which stays warm from one trial to the next."""

import json
from collections.abc import Generator, Iterator
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

from ray import tune

from affectlab.config.recipes import Recipe
from affectlab.engine import launching
from affectlab.engine.placement import Placement
from affectlab.engine.plan import Job, plan
from affectlab.engine.preparation import FoldData
from affectlab.errors import AffectLabError
from affectlab.imports import load
from affectlab.places import Places
from affectlab.target import direction
from affectlab.tracking.runs import STAGES, STOP, folder_of, kept_epoch

Stages = list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Common:
    """What all trials of a search share. It reaches each actor once."""

    places: Places
    recipe: Recipe
    data: FoldData
    placement: Placement
    metric: str
    prune: bool


class Trial(tune.Trainable):
    """Reports each epoch of the last stage but the final one, so that a trial which ran to its end is never pruned."""

    def setup(self, config: dict[str, Any], common: Common | None = None) -> None:
        assert common is not None
        self.common = common
        self.reports = self._reports(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.reports.close()
        self.reports = self._reports(new_config)
        return True

    def step(self) -> dict[str, Any]:
        try:
            return next(self.reports, {"done": True, "complete": True})
        except Exception as error:  # raising would cost the warm process
            cause = str(error) if isinstance(error, AffectLabError) else f"{type(error).__name__}: {error}"
            return {"done": True, "failure": cause, "exit_status": getattr(error, "exit_status", 1)}

    def cleanup(self) -> None:
        self.reports.close()

    def _reports(self, config: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        common = self.common
        recipe = common.recipe.with_values(json.loads(config["params"]))
        job = plan(common.places, recipe, common.data, common.placement.device, folder_of(common.places, config["run"]))
        if common.placement.workers == 1:
            progress = load("affectlab.engine.execution:execute_alone")(job, common.placement.threads)
        else:
            progress = _through_ray_train(job, common.placement)
        reported = 0
        try:
            for stages in progress:
                history = stages[-1]["history"] if common.prune and len(stages) == len(job.steps) else []
                for epoch in history[reported:]:
                    reported += 1
                    if not history[-1]["last"]:
                        val = kept_epoch(history[:reported])["val"]
                        merit = direction(common.metric) * val[common.metric]
                        yield {
                            "epoch": epoch["number"],
                            "merit": merit,
                            "val": json.dumps(val),
                            "key": stages[-1]["key"],
                        }
        finally:
            progress.close()


def _through_ray_train(job: Job, placement: Placement) -> Iterator[Stages]:
    (job.folder / STAGES).remove()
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
