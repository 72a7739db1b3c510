import os
from typing import Any

from affectlab.commands.results import result_of
from affectlab.config.keys import Overrides
from affectlab.config.recipes import load_recipe
from affectlab.engine import cluster, preparation
from affectlab.engine.experiment import run_experiment
from affectlab.engine.launching import warm_up
from affectlab.engine.plan import checked_stages
from affectlab.places import Places
from affectlab.tracking.journal import Journal
from affectlab.tracking.registry import check_name


def train(recipe: str | os.PathLike[str], *overrides: Overrides, register: str | None = None) -> dict[str, Any]:
    """Trains and tests a recipe: `train("regulation/backbone", "data.path=pictures", {"train.epochs": 5})`.

    The same call after an interruption resumes from the last checkpoint.
    """
    chosen = load_recipe(recipe, overrides)
    if register is not None:
        check_name(register)
    data = preparation.read(chosen)
    chosen = data.recipe
    checked_stages(chosen, data.targets)

    places = Places.from_environment()
    with Journal(places) as journal, cluster.ending_on_interrupt():
        warm_up(chosen.config.train)
        prepared = preparation.prepare(places, data)
        run = run_experiment(journal, chosen.name, [chosen] * len(prepared.folds), prepared, bool(register))
        if register:
            journal.register(run, register)
    return result_of(places, run.id, register)
