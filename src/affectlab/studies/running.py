"""Training the cells that no earlier call has finished. Each is an ordinary run, or the winner of an ordinary sweep."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from affectlab.engine.experiment import Experiment, Member
from affectlab.engine.launching import outcomes, precompute
from affectlab.engine.placement import Placement, place
from affectlab.engine.plan import Job, plan
from affectlab.engine.preparation import Prepared
from affectlab.errors import AffectLabError
from affectlab.hashing import digest
from affectlab.imports import load
from affectlab.places import Places
from affectlab.progress import bar, say
from affectlab.storage import Location
from affectlab.studies.cells import Cell, Cohort
from affectlab.tracking.journal import Journal
from affectlab.tracking.runs import PREDICTIONS, Run, find_run


@dataclass(eq=False)
class Work:
    """One run, and every cell that shows it."""

    name: str
    identity: str  # of all that decides its scores
    cells: list[Cell]
    prepared: Prepared

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def models(self) -> int:
        return len(self.prepared.folds) * self.cell.recipe.config.seeds

    def settle(self, places: Places, run: Run, reused: bool) -> None:
        for cell in self.cells:
            cell.run, cell.reused = run, reused
            if (known := ledger(places, cell).read_json_or({})).get(self.identity) != run.id:
                ledger(places, cell).write_json(known | {self.identity: run.id})

    def fail(self, error: AffectLabError) -> None:
        say(f"{self.name} failed: {error}")
        for cell in self.cells:
            cell.failure = error


def ledger(places: Places, cell: Cell) -> Location:
    """The finished runs of a config, by identity."""
    recipe, space = cell.resolved, cell.space and cell.space.to_json()
    return places.storage / "studies" / f"{digest(recipe.workload_name, recipe.config.model_dump_json(), space)}.json"


def listed(places: Places, cohorts: Sequence[Cohort]) -> list[dict[str, Any]]:
    """The runs that these cells need, as far as that is known without decoding."""
    runs: dict[Location, dict[str, Any]] = {}
    for cohort in cohorts:
        for cell in cohort.runnable:
            file, config = ledger(places, cell), cell.resolved.config
            run = {"name": cohort.name_of(cell), "recipe": cell.recipe.name, "seeds": config.seeds, "tables": []}
            run |= {"split": config.data.split, "ran_before": file.exists(), "config": config.model_dump(mode="json")}
            if cohort.table not in (tables := runs.setdefault(file, run)["tables"]):
                tables.append(cohort.table)
    return list(runs.values())


def missing(places: Places, study: str, cohorts: Sequence[Cohort], trials: int) -> list[Work]:
    """Gives each cell the run that it already has, and returns the rest."""
    works: dict[str, Work] = {}
    for cohort in cohorts:
        for cell in cohort.runnable:
            assert cell.prepared
            try:
                identity = digest(_identity(places, cell, cell.prepared, trials), cell.recipe.config.seeds)
            except AffectLabError as error:
                cell.failure = error
                continue
            name = f"{study}: {cohort.name_of(cell)}"
            works.setdefault(identity, Work(name, identity, [], cell.prepared)).cells.append(cell)
    left = []
    for work in works.values():
        runs = (find_run(places, ledger(places, cell).read_json_or({}).get(work.identity, "")) for cell in work.cells)
        if run := next((run for run in runs if run and (run.folder / PREDICTIONS).exists()), None):
            work.settle(places, run, reused=True)
        else:
            left.append(work)
    return left


def run_works(journal: Journal, works: Sequence[Work], trials: int) -> None:
    by_size: dict[object, list[Work]] = {}
    for work in (work for work in works if not work.cell.space):
        train = work.cell.recipe.config.train
        by_size.setdefault((train.workers, train.cpus, train.gpus), []).append(work)
    for alike in by_size.values():
        _train(journal, alike)
    tuned = [work for work in works if work.cell.space]
    for number, work in enumerate(tuned, 1):
        say(f"Tuning {work.name} ({number} of {len(tuned)})")
        try:
            work.settle(journal.places, _tune(journal, work, trials), reused=False)
        except AffectLabError as error:
            work.fail(error)
            journal.fail_running(str(error))


def _identity(places: Places, cell: Cell, prepared: Prepared, trials: int) -> object:
    recipe = cell.resolved.with_values(cell.space.first()) if cell.space else cell.resolved
    first = plan(places, recipe, prepared.folds[0], "any", places.runs).steps[-1].blueprint.key
    search = (cell.space.to_json(), trials) if cell.space else None
    return first, [fold.fingerprint for fold in prepared.folds], prepared.protocol, search


def _train(journal: Journal, works: Sequence[Work]) -> None:
    """The models of all these runs share one queue, and a run is opened only when its turn comes."""
    places, total = journal.places, sum(work.models for work in works)
    placement = place(works[0].cell.recipe.config.train, total)
    queued: list[tuple[Work, Experiment, Member]] = []
    done = dict.fromkeys(works, 0)
    precomputed: set[str] = set()

    def jobs() -> Iterator[Job]:
        for work in works:
            recipe = work.cell.resolved
            experiment = Experiment(journal, work.name, [recipe] * len(work.prepared.folds), work.prepared)
            for member in experiment.members:
                if work.cell.failure:
                    journal.end(member.run, "FAILED", error=str(work.cell.failure))
                    done[work] += 1
                    continue
                try:
                    job = member.job(places, placement)
                except AffectLabError as error:
                    fail(work, experiment, member, error)
                    continue
                _precompute_once(job, member, placement, precomputed)
                queued.append((work, experiment, member))
                yield job

    def fail(work: Work, experiment: Experiment, member: Member, error: AffectLabError) -> None:
        done[work] += 1
        for run in (member.run, experiment.run):
            journal.end(run, "FAILED", error=str(error))
        if not work.cell.failure:
            work.fail(error)

    with bar("Training", total) as show:

        def report() -> None:
            show(sum(done.values()), next((work.name for work in works if done[work] < work.models), ""))

        with closing(outcomes(jobs(), placement, report)) as ended:
            for index, error in ended:
                work, experiment, member = queued[index]
                if error:
                    fail(work, experiment, member, error)
                    continue
                member.finish(journal, placement)
                done[work] += 1
                if done[work] == work.models and not work.cell.failure:
                    work.settle(places, experiment.conclude(), reused=False)


def _precompute_once(job: Job, member: Member, placement: Placement, seen: set[str]) -> None:
    model = member.recipe.config.model
    paths = [corpus.config.path for corpus in member.data.corpora.values()]
    if (key := digest(repr(job.decoders), paths, model.backbone)) not in seen and model.freeze:
        with suppress(AffectLabError):  # the job meets the same error, and is recorded with it
            if placement.workers == 1:
                precompute(job, announce=model.backbone not in seen)
        seen |= {key, model.backbone}


def _tune(journal: Journal, work: Work, trials: int) -> Run:
    recipe, space = work.cell.resolved, work.cell.space
    assert space
    # More seeds, or the same call after an interruption, find the same sweep.
    config = recipe.with_values({"seeds": 1}).config.model_dump_json()
    stamp = digest(_identity(journal.places, work.cell, work.prepared, trials), config)[:8]
    name = f"{re.sub('[^A-Za-z0-9]+', '-', work.name).strip('-')[:48]}-{stamp}".strip("-")
    sweep = load("affectlab.engine.sweeping:Sweep")(journal.places, name, recipe, space)
    winner: Run = sweep.run(journal, work.prepared, trials, False)[1]
    return winner
