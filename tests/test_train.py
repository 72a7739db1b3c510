import json
import socket
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score

import affectlab
from affectlab import InputError, RunError
from affectlab.config.schema import TrainConfig
from affectlab.engine.placement import Placement, place
from support import (
    COLOURS,
    TINY,
    mlflow_client,
    mlflow_runs,
    picture,
    predictions,
    write_manifest,
    write_subjects,
    write_tree,
)


def test_a_result_has_what_the_interface_promises(trained):
    rows = predictions(trained)
    assert list(rows[0]) == ["id", "group", "split", "label", "prediction", "p_dots", "p_rings", "p_stripes"]
    assert trained["counts"] == {"train": 195, "val": 45, "test": 60}
    assert len({row["id"] for row in rows}) == len(rows) == 105
    for side in ("val", "test"):
        pairs = [(row["label"], row["prediction"]) for row in rows if row["split"] == side]
        assert trained["metrics"][side]["accuracy"] == accuracy_score(*zip(*pairs, strict=True))
    assert trained["baseline"]["test"]["accuracy"] == pytest.approx(1 / 3)
    low, high = trained["bootstrap"]["intervals"]["accuracy"]
    assert 0 <= low < trained["metrics"]["test"]["accuracy"] <= high <= 1
    assert "synthetic" in trained["protocol"]
    assert trained["registered"] == {"name": "patterns", "version": 1, "alias": "champion"}


def test_a_run_is_recorded_and_mirrored(trained):
    record = json.loads(Path(trained["folder"], "run.json").read_text())
    assert record["config"]["train"]["epochs"] == 8
    assert all(record[field] for field in ("data", "code", "versions", "placement"))
    client = mlflow_client()
    mirrored = client.get_run(trained["mlflow_run_id"])
    assert (mirrored.info.status, mirrored.data.tags["affectlab.run_id"]) == ("FINISHED", trained["run_id"])
    assert mirrored.data.metrics["test_accuracy"] == trained["metrics"]["test"]["accuracy"]
    assert mirrored.data.params["train.epochs"] == "8"
    curve = client.get_metric_history(trained["mlflow_run_id"], "emotion/val_accuracy")
    assert sorted(point.step for point in curve) == list(range(1, 9))
    assert "predictions.parquet" in [file.path for file in client.list_artifacts(trained["mlflow_run_id"])]
    assert trained["run_id"] in [run["run_id"] for run in affectlab.runs(limit=0)["runs"]]


def test_regression_reports_each_target_in_its_own_units(regressor):
    _, result = regressor
    assert set(result["metrics"]["test"]) == {"mse", "mae", "pcc", "ccc", "loss"}
    assert min(scores["ccc"] for scores in result["per_target"]["test"].values()) > 0.8
    assert result["baseline"]["test"]["mse"] > 3 * result["metrics"]["test"]["mse"]
    assert list(predictions(result)[0])[3:] == ["label_red", "label_green", "prediction_red", "prediction_green"]


def test_two_workers_score_each_row_once_and_agree_with_one(tmp_path):
    settings = TINY | {"data.path": write_tree(tmp_path, 21), "model.freeze": True, "train.batch_size": 5}
    one, two = (affectlab.train("regulation/demo", settings, f"train.workers={n}", "train.cpus=0.5") for n in (1, 2))
    assert one["counts"]["test"] % 2 == 1
    assert [row["id"] for row in predictions(two)] == [row["id"] for row in predictions(one)]
    np.testing.assert_allclose(*([row["p_red"] for row in predictions(run)] for run in (one, two)), atol=1e-4)


def test_folds_and_seeds_give_members_intervals_and_one_model_for_all_groups(tmp_path):
    settings = TINY | {"data.path": write_subjects(tmp_path), "data.split": "kfold", "data.folds": 3, "seeds": 2}
    result = affectlab.train("regulation/demo", settings, register="folded")
    tested = [row for row in predictions(result) if row["split"] == "test"]
    assert len({(row["id"], row["seed"]) for row in tested}) == len(tested) == 2 * result["counts"]["test"] == 108
    assert len({(row["group"], row["fold"]) for row in tested}) == 6
    scores = [member["metrics"]["test"]["accuracy"] for member in result["runs"]]
    assert result["metrics"]["test"]["accuracy"] == pytest.approx(np.mean(scores))
    folds = np.reshape(scores, (3, 2)).mean(1)
    ends = folds.mean() + np.array([-1, 1]) * stats.t.ppf(0.975, 2) * stats.sem(folds)
    assert result["intervals"]["test"]["accuracy"] == pytest.approx(ends.clip(0, 1))
    assert result["sd"]["test"]["accuracy"] == pytest.approx(folds.std(ddof=1))
    assert np.mean([its["accuracy"] for its in result["per_group"].values()]) == pytest.approx(np.mean(scores))
    assert (result["bootstrap"]["unit"], result["bootstrap"]["units"]) == ("group", 6)
    assert len(mlflow_runs(f"tags.mlflow.parentRunId = '{result['mlflow_run_id']}'")) == 7
    assert affectlab.evaluate("folded", tmp_path)["trained_on"] == {"groups": [f"s{n}" for n in range(6)], "files": 54}


def test_shared_stimuli_show_what_the_stimulus_alone_scores(tmp_path):
    for name, colour in COLOURS.items():
        picture(colour, 0).save(tmp_path / f"{name}.png")
    rows = [{"image": f"{n}.png", "label": n, "group": s, "stimulus": n} for s in range(6) for n in COLOURS]
    result = affectlab.train("regulation/demo", TINY, {"data.path": write_manifest(tmp_path, rows)})
    assert result["stimulus_baseline"]["test"]["accuracy"] == 1


def test_a_failed_run_says_why_everywhere(synthetic):
    with pytest.raises(RunError, match="stopped being a number"):
        affectlab.train("regulation/demo", TINY, {"data.path": synthetic, "train.optimizer": "sgd", "train.lr": 1e30})
    run = affectlab.runs(limit=1)["runs"][0]
    assert (run["status"], "stopped being a number" in run["error"]) == ("FAILED", True)
    assert mlflow_runs(f"tags.`affectlab.run_id` = '{run['run_id']}'")[0].info.status == "FAILED"


@pytest.mark.parametrize("workers", [1, 2])
def test_bad_input_that_a_worker_finds_is_still_bad_input(synthetic, workers):
    settings = {"data.path": synthetic, "model.backbone": "resnet19", "train.workers": workers, "train.cpus": 0.5}
    with pytest.raises(InputError, match=r"^model\.backbone: timm has no model resnet19"):
        affectlab.train("regulation/demo", TINY, settings)


def test_an_outage_of_mlflow_loses_no_run_and_no_model(own_home, synthetic, monkeypatch):
    with socket.socket() as refusing, monkeypatch.context() as outage:
        refusing.bind(("127.0.0.1", 0))
        outage.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@127.0.0.1:{refusing.getsockname()[1]}")
        outage.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        result = affectlab.train("regulation/demo", TINY, {"data.path": synthetic}, register="late")
    assert (result["registered"], "not registered yet" in result["warnings"][-1]) == (None, True)
    assert not [file for file in own_home.rglob("*.json") if "hunter2" in file.read_text()]
    affectlab.train("regulation/demo", TINY, {"data.path": synthetic})
    assert [run.info.status for run in mlflow_runs()] == ["FINISHED"] * 2
    assert affectlab.predict("late", image=synthetic / "images/0000.png")["model"]["run_id"] == result["run_id"]


@pytest.mark.parametrize(
    ("train", "jobs", "nodes", "expected"),
    [
        ({}, 1, [(8, 0)], Placement(1, 8, 0, 1)),
        ({}, 3, [(8, 0)], Placement(1, 2, 0, 3)),
        ({"workers": 2}, 50, [(8, 0)], Placement(2, 1, 0, 4)),
        ({"workers": 4}, 1, [(64, 0), (16, 2), (16, 2)], Placement(4, 8, 1, 1)),
        ({"gpus": 0.25}, 50, [(16, 2)], Placement(1, 2, 0.25, 8)),
        ({"gpus": 0}, 1, [(64, 2)], Placement(1, 16, 0, 1)),
    ],
)
def test_placement_fills_the_cluster(train, jobs, nodes, expected):
    assert place(TrainConfig(**train), jobs, nodes) == expected


@pytest.mark.parametrize(
    ("train", "nodes"), [({"workers": 3}, [(2, 0)]), ({"workers": 2}, [(8, 1)]), ({"gpus": 1}, [(8, 0)])]
)
def test_a_plan_that_cannot_fit_is_refused(train, nodes):
    with pytest.raises(InputError, match=r"Lower train\.workers"):
        place(TrainConfig(**train), 1, nodes)
