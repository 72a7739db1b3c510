import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import affectlab
from affectlab import InputError, RunError
from support import TINY, mlflow_runs, predictions, write_subjects, write_tree

RATES = {"parameters": {"train.lr": {"loguniform": [1e-4, 1e-2]}}, "prune": False}


def sweep(data, *settings, space=RATES, trials=2, **options):
    return affectlab.sweep("regulation/demo", {"data.path": data}, *settings, space=space, trials=trials, **options)


def children(result):
    (parent,) = mlflow_runs(f"tags.`affectlab.run_id` = '{result['run_id']}'")
    return mlflow_runs(f"tags.mlflow.parentRunId = '{parent.info.run_id}'")


def resources_come_back():
    import ray

    deadline = time.monotonic() + 30
    while ray.available_resources().get("CPU") != ray.cluster_resources()["CPU"] and time.monotonic() < deadline:
        time.sleep(0.2)
    return ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"]


def test_intensities_are_swept_over_encoders_that_train_once(own_home, synthetic):
    options = {"space": "regulation_intensities", "name": "gates", "register": "gates"}
    first = sweep(synthetic, "train.epochs=1", trials=4, **options)
    assert {stage["name"]: stage["reused"] for stage in first["stages"]} == dict.fromkeys(
        ("emotion", "plain", "influenced"), False
    )
    assert set(first["trials"][0]["params"]) == {
        f"model.intensity.{name}" for name in ("amusement", "anger", "contentment", "sadness")
    }
    assert first["best"]["metrics"]["val"]["accuracy"] == max(trial["value"] for trial in first["trials"])
    assert list(first["best"]["learned"]["intensity"].values()) == pytest.approx(list(first["best"]["params"].values()))

    more = sweep(synthetic, "train.epochs=1", trials=9, **options)
    assert more["trials"][:4] == first["trials"]
    assert len({str(trial["params"]) for trial in more["trials"]}) == 9
    assert all(stage["reused"] for stage in more["stages"] + more["best"]["stages"])
    assert len(list(own_home.glob("cache/*/stages/*"))) == 4  # the encoders and the winner's gate
    trials = children(more)
    assert [run.info.status for run in trials] == ["FINISHED"] * 9
    assert not [name for run in trials for name in run.data.metrics if "test" in name or "emotion/" in name]

    again = sweep(synthetic, "train.epochs=1", trials=9, **options)
    assert (again["trials"], again["best"]["run_id"]) == (more["trials"], more["best"]["run_id"])
    assert affectlab.promote(again["run_id"], "gates")["run_id"] == more["best"]["run_id"]


def test_a_changed_recipe_space_or_dataset_is_refused(tmp_path):
    data = write_tree(tmp_path / "data")
    sweep(data, TINY, name="fixed", trials=1)
    with pytest.raises(InputError, match=r"started with train\.batch_size=32"):
        sweep(data, TINY, "train.batch_size=8", name="fixed")
    with pytest.raises(InputError, match="another search space"):
        sweep(data, TINY, name="fixed", space="learning_rate")
    assert len(sweep(data.rename(tmp_path / "moved"), TINY, name="fixed")["trials"]) == 2
    with pytest.raises(InputError, match="other data"):
        sweep(write_tree(tmp_path / "moved", 1, seed=5), TINY, name="fixed", trials=3)


def test_asha_prunes_trials_that_lag(synthetic):
    space = {"metric": "loss", "parameters": {"train.lr": {"grid": [3e-3, 4e-3, 1e-7, 2e-7, 3e-7, 4e-7]}}}
    result = sweep(synthetic, TINY, "train.epochs=9", space=space, trials=50)
    states = {trial["params"]["train.lr"]: trial["state"] for trial in result["trials"]}
    assert len(result["trials"]) == len(states) == 6
    assert {states[lr] for lr in states if lr < 1e-6} == {"PRUNED"}
    assert result["best"]["params"]["train.lr"] > 1e-3
    assert result["best"]["metrics"]["val"]["loss"] == pytest.approx(
        min(trial["value"] for trial in result["trials"]), abs=1e-4
    )
    assert resources_come_back()


def test_an_extended_sweep_prunes_against_its_earlier_trials(synthetic):
    space = {"metric": "loss", "parameters": {"train.lr": {"grid": [3e-3, 1e-7]}}}
    for trials in (1, 2):
        result = sweep(synthetic, TINY, "train.epochs=9", "seed=3", space=space, trials=trials, name="rungs")
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE", "PRUNED"]


def test_latency_and_size_are_those_of_the_whole_model_with_its_frozen_trunk(tmp_path):
    parameters = {"data.image_size": {"grid": [16, 256]}, "train.lr": {"grid": [1e-2, 1e-6]}}
    space = {"metric": ["loss", "latency", "size"], "parameters": parameters}
    result = sweep(write_tree(tmp_path), TINY, "model.freeze=true", space=space, trials=4)
    small, same, large, _ = (trial["val"] for trial in result["trials"])
    assert 0 < small["latency"] == same["latency"] < large["latency"] / 1.5
    stored = load_file(Path(result["best"]["folder"], "bundle/weights.safetensors"))
    assert small["size"] == pytest.approx(sum(tensor.nbytes for tensor in stored.values()) / 1e6)
    points = {one["number"]: np.array([one["val"][name] for name in space["metric"]]) for one in result["trials"]}
    unbeaten = {
        at for at, its in points.items() if not any((one <= its).all() and (one < its).any() for one in points.values())
    }
    assert {trial["number"] for trial in result["pareto"]} == unbeaten
    assert result["pareto"][0]["number"] == result["best"]["trial"]


def test_a_cost_cannot_pick_the_winner(synthetic):
    with pytest.raises(InputError, match=r"Write \[accuracy, latency\]"):
        sweep(synthetic, TINY, space=RATES | {"metric": "latency"})


def test_a_spent_time_budget_still_gives_each_fold_a_winner(tmp_path):
    result = sweep(write_subjects(tmp_path), TINY, "data.split=kfold", "data.folds=2", trials=None, time_budget=0.01)
    assert [(trial["fold"], trial["state"]) for trial in result["trials"]] == [(0, "COMPLETE"), (1, "COMPLETE")]
    assert result["out_of_time"]


def test_more_seeds_rerun_only_the_winner(tmp_path):
    first = sweep(write_tree(tmp_path), TINY, name="seeded")
    more = sweep(tmp_path, TINY, "seeds=3", name="seeded")
    assert (more["trials"], more["best"]["params"]) == (first["trials"], first["best"]["params"])
    assert [member["seed"] for member in more["best"]["runs"]] == [0, 1, 2]
    assert more["best"]["runs"][0]["metrics"]["val"] == pytest.approx(first["best"]["metrics"]["val"])
    assert not [warning for warning in more["best"]["warnings"] if "earlier winner" in warning]


def test_a_trial_can_be_a_ray_train_run_which_gives_its_workers_back_when_pruned(synthetic):
    space = {"metric": ["loss", "size"], "prune": True, "parameters": {"train.lr": {"grid": [3e-3, 1e-8]}}}
    result = sweep(synthetic, TINY, "train.workers=2", "train.epochs=18", space=space)
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE", "PRUNED"]
    assert result["best"]["stages"][0]["reused"] and result["trials"][0]["val"]["size"] > 0
    assert result["best"]["metrics"]["test"]["accuracy"] > 0.9
    assert resources_come_back()


def test_conditions_preprocessing_and_several_metrics_can_be_swept(tmp_path):
    parameters = {
        "train.momentum": {"uniform": [0.1, 0.9], "when": {"train.optimizer": "sgd"}},
        "train.optimizer": {"grid": ["sgd", "adam"]},
        "data.image_size": {"grid": [16, 24]},
        "train.batch_size": {"int": [4, 8]},
    }
    space = {"metric": ["uar", "loss"], "prune": False, "parameters": parameters}
    trials = sweep(write_tree(tmp_path), TINY, space=space, trials=4)["trials"]
    assert {trial["state"] for trial in trials} == {"COMPLETE"}
    assert {
        (p["train.optimizer"], p["data.image_size"], "train.momentum" in p) for p in (t["params"] for t in trials)
    } == {(optimizer, size, optimizer == "sgd") for optimizer in ("sgd", "adam") for size in (16, 24)}


def test_a_failed_trial_is_recorded_and_the_sweep_goes_on(tmp_path):
    space = {"prune": False, "parameters": {"train.lr": {"grid": [1e30, 1e-2]}}}
    failed, complete = sweep(write_tree(tmp_path), TINY, "train.optimizer=sgd", space=space)["trials"]
    assert (failed["state"], failed["value"], complete["state"]) == ("FAIL", None, "COMPLETE")
    assert "stopped being a number" in failed["error"]


def test_a_sweep_whose_trials_all_fail_alike_stops_early(synthetic):
    space = {"parameters": {"train.lr": {"uniform": [1e30, 1e31]}}}
    with pytest.raises(RunError, match="Every trial failed"):
        sweep(synthetic, TINY, "train.optimizer=sgd", "train.cpus=1", space=space, trials=100)
    assert len(affectlab.runs(affectlab.runs(limit=1)["runs"][0]["run_id"], limit=0)["runs"]) < 100


def test_each_fold_has_its_own_search(tmp_path):
    result = sweep(write_subjects(tmp_path), TINY, "data.split=kfold", "data.folds=2")
    assert [trial["fold"] for trial in result["trials"]] == [0, 0, 1, 1]
    for fold, member in enumerate(result["best"]["runs"]):
        assert member["metrics"]["val"]["accuracy"] == max(t["value"] for t in result["trials"] if t["fold"] == fold)
    assert len([row for row in predictions(result["best"]) if row["split"] == "test"]) == 54
    with pytest.raises(InputError, match="add --register"):
        affectlab.promote(result["run_id"], "folds")


def test_a_name_is_free_again_after_a_mistake_that_let_no_trial_finish(tmp_path):
    with pytest.raises(InputError, match="timm has no model"):
        sweep(write_tree(tmp_path), TINY, "model.backbone=test_resnt", name="mended")
    assert len(sweep(tmp_path, TINY, name="mended")["trials"]) == 2


def test_a_parameter_that_the_recipe_ignores_is_pointed_out(tmp_path):
    space = {"parameters": {"loss.plain": {"uniform": [0, 1]}, "train.lr": {"choice": [0.1, 0.01]}}}
    (warning,) = sweep(write_tree(tmp_path), TINY, space=space)["best"]["warnings"]
    assert warning.startswith("loss.plain changes nothing")
