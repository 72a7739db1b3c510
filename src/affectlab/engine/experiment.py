"""Fitting and testing a recipe on every fold and seed, as one run or as a run with members."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

from affectlab.analysis.summaries import combine
from affectlab.config.recipes import Recipe
from affectlab.engine.launching import run_all
from affectlab.engine.placement import place
from affectlab.engine.plan import Job, plan
from affectlab.engine.preparation import FoldData, Prepared
from affectlab.media import columns_of
from affectlab.target import direction
from affectlab.tracking.journal import Journal
from affectlab.tracking.runs import PREDICTIONS, SCORES, SKIPPED, STAGES, Run, kept_epoch
from affectlab.workload import MAIN


def run_experiment(
    journal: Journal, name: str, recipes: Sequence[Recipe], prepared: Prepared, deployable: bool, **fields: Any
) -> Run:
    """`recipes` has one for each fold. With `deployable`, a run over folds also fits one model on all rows."""
    config = recipes[0].config
    seeds = range(config.seed, config.seed + config.seeds)
    cells = [(fold, seed) for fold in range(len(recipes)) for seed in seeds]
    described = {"protocol": prepared.protocol, "dropped": prepared.dropped, "warnings": prepared.warnings, **fields}
    run = journal.start("train", name, recipes[0], data=[fold.fingerprint for fold in prepared.folds], **described)
    (run.folder / SKIPPED).write_json([skipped.to_json() for skipped in prepared.skipped])
    if len(cells) == 1:
        _fit(journal, [(run, recipes[0], prepared.folds[0])])
        return run

    def member(suffix: str, title: str, recipe: Recipe, data: FoldData, **more: Any) -> tuple[Run, Recipe, FoldData]:
        started = journal.start(
            "member",
            f"{name} {title}",
            recipe,
            run_id=f"{run.id}.{suffix}",
            data=[data.fingerprint],
            **described | more,
        )
        return started, recipe, data

    members = [
        member(
            f"f{fold}s{seed}",
            f"fold {fold} seed {seed}",
            recipes[fold].with_values({"seed": seed, "seeds": 1}),
            prepared.folds[fold],
            fold=fold,
            seed=seed,
        )
        for fold, seed in cells
    ]
    _fit(journal, members)
    runs = [one for one, _, _ in members]
    model = runs[0].id if len(recipes) == 1 else None  # the first seed's: picking among seeds would flatter it
    if deployable and not model:
        final = member(
            "all", "on all rows", _for_all_rows(members), prepared.everything, protocol="all rows; not tested"
        )
        _fit(journal, [final])
        model = final[0].id
    summary = combine(
        [one.record for one in runs], [one.folder / PREDICTIONS for one in runs], run.folder / PREDICTIONS
    )
    journal.end(run, "FINISHED", model=model, **summary)
    return run


def _fit(journal: Journal, members: Sequence[tuple[Run, Recipe, FoldData]]) -> None:
    placement = place(members[0][1].config.train, len(members))

    def job(run: Run, recipe: Recipe, data: FoldData) -> Job:
        bundle = {
            **{
                field: run.record[field] for field in ("run_id", "workload", "recipe", "config", "protocol", "versions")
            },
            "targets": {name: target.to_json() for name, target in data.targets.items()},
            "inputs": columns_of(recipe.workload.inputs(recipe.config)),
        }
        return replace(plan(journal.places, recipe, data, placement.device, run.folder), bundle=bundle)

    for index in run_all([job(*member) for member in members], placement):
        run, _, data = members[index]
        stages = (run.folder / STAGES).read_json()
        journal.end(
            run,
            "FINISHED",
            counts=data.rows[MAIN].counts,
            **(run.folder / SCORES).read_json(),
            learned=stages[-1]["learned"],
            stages=[stage_summary(stage) for stage in stages],
            placement={"workers": placement.workers, "threads": placement.threads, "device": placement.device},
            model=run.id,
        )
        (run.folder / SCORES).remove()


def stage_summary(stage: dict[str, Any]) -> dict[str, Any]:
    kept = kept_epoch(stage["history"])
    epochs = {"epochs": stage["history"][-1]["number"], "best_epoch": kept["number"], "val": kept["val"]}
    return {"name": stage["name"], "key": stage["key"], "reused": stage["reused"], **epochs}


def _for_all_rows(members: Sequence[tuple[Run, Recipe, FoldData]]) -> Recipe:
    """No rows are left to validate on, so the folds decide: their best settings, and their median best epoch."""
    _, first, data = members[0]
    metric = first.config.train.monitor or data.targets[MAIN].metrics[0]
    _, recipe, _ = max(members, key=lambda member: direction(metric) * member[0].record["metrics"]["val"][metric])
    on_main = {stage.name for stage in recipe.workload.stages(recipe.config, data.targets) if stage.dataset == MAIN}
    stages = [stage for run, _, _ in members for stage in run.record["stages"]]
    epochs = {
        f"stages.{name}.epochs": median_low(stage["best_epoch"] for stage in stages if stage["name"] == name)
        for name in on_main
    }
    return recipe.with_values({**epochs, "seed": first.config.seed})
