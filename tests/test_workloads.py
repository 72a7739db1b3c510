"""What must hold for every workload that is installed."""

import json

import pytest

import affectlab
from affectlab.config.recipes import load_recipe, shipped_notes, shipped_recipes
from affectlab.engine import distributed, preparation
from affectlab.engine.placement import place
from affectlab.engine.plan import plan
from affectlab.places import Places
from affectlab.workload import installed


@pytest.mark.parametrize("workload", installed())
def test_it_has_a_paper_recipe_and_a_quick_one(workload):
    has_paper = not any(name.startswith(f"{workload}/") for name in shipped_notes("baseline_for"))
    assert {f"{workload}/quick", *[f"{workload}/paper"] * has_paper} <= shipped_recipes().keys()


@pytest.mark.parametrize("workload", installed())
def test_an_unfrozen_step_on_two_workers_has_the_gradients_of_one(workload, tmp_path):
    unfrozen = {"model.freeze": False, "model.pretrained": False, "data.image_size": 32, "train.class_weights": True}
    data = affectlab.synth(workload, tmp_path / "data")["settings"]
    recipe = load_recipe(f"{workload}/quick", [data, unfrozen, {"train.workers": 2, "train.cpus": 0.5}])
    places = Places.from_environment()
    data = preparation.read(recipe)
    job = plan(places, data.recipe, preparation.prepare(places, data).folds[0], "cpu", places.runs)

    def compare(team):
        import torch

        from affectlab.engine import features
        from affectlab.training import batches
        from affectlab.training.assembly import assemble
        from affectlab.training.backbones import Backbones
        from affectlab.training.network import freeze
        from affectlab.training.steps import Stepper
        from affectlab.training.team import Team

        built, errors = {}, {}
        for step in job.steps:
            stage, rows = step.blueprint.stage, step.rows.train[::11][:7]  # odd, so the workers' slices differ in size
            upstream = {name: freeze(built[name]) for name in stage.upstream}
            gradients = []
            for members in (Team(), team):
                # In eval mode dropout is off and BatchNorm uses fixed statistics.
                network = built[stage.name] = assemble(stage, step.blueprint.target, upstream, Backbones(), 0).eval()
                read = features.reader(job, step, network, rows, team)
                feed = batches.Feed(
                    read,
                    step.corpus.samples.labels,
                    rows,
                    rows[:0],
                    stimuli=step.corpus.samples.recording % 3,
                    readouts=step.corpus.samples.readouts,
                )
                stepper = Stepper(network, feed, step.schedule, 0, members)
                (part,) = batches.plan(rows, 7, 0, 1, members)
                stepper.backward(next(batches.load(read, [part.rows], members.device)), part)
                gradients.append(torch.cat([parameter.grad.flatten() for parameter in stepper.parameters]))
            errors[stage.name] = ((gradients[0] - gradients[1]).norm() / gradients[0].norm()).item()
        (tmp_path / f"{team.rank}.json").write_text(json.dumps(errors))

    distributed.on_team(compare, place(recipe.config.train, 1), places)
    for rank in range(2):
        errors = json.loads((tmp_path / f"{rank}.json").read_text())
        assert len(errors) == len(job.steps)
        assert all(error < 1e-4 for error in errors.values()), errors
