import json
import os

import pytest

import affectlab
from affectlab import InputError
from affectlab.config.recipes import load_recipe
from affectlab.engine import preparation
from affectlab.engine.plan import plan
from affectlab.places import Places
from support import COLOURS, TINY, picture, predictions, write_tree


def cached(home, kind):
    """How many files have been computed, counting each time that one was."""
    indexes = [file for file in (home / "cache").glob(f"*/{kind}/*/*.json") if file.name != "about.json"]
    return sum(len(json.loads(file.read_text())["entries"]) for file in indexes)


def prepare(*overrides):
    recipe = load_recipe("regulation/demo", overrides)
    return recipe, preparation.prepare(Places.from_environment(), preparation.read(recipe))


def stage_keys(*overrides):
    recipe, prepared = prepare(*overrides)
    places = Places.from_environment()
    return {
        step.blueprint.stage.name: step.blueprint.key
        for step in plan(places, recipe, prepared.folds[0], "cpu", places.runs).steps
    }


def test_only_new_and_changed_files_are_decoded(own_home, tmp_path):
    data = {"data.path": write_tree(tmp_path / "data", 100)}
    prepare(TINY, data)  # more than one chunk, so through Ray Data
    prepare(TINY, data, "data.split_seed=3", "seed=4", "data.label_map.red=blue")
    assert cached(own_home, "decoded") == 300
    write_tree(tmp_path / "data", 3, seed=1)
    picture(COLOURS["red"], 999).save(tmp_path / "data/red/0-0.png")
    prepare(TINY, data)
    assert cached(own_home, "decoded") == 310


@pytest.mark.parametrize(
    ("override", "changed"),
    [
        ("model.intensity.anger=0.3", {"regulation"}),
        ("loss.plain=2", {"regulation"}),
        ("stages.plain.lr=0.5", {"plain", "regulation"}),
        ("stages.emotion.epochs=1", {"emotion", "influenced", "regulation"}),
        ("data.label_map.dots=rings", {"plain", "influenced", "regulation"}),
        ("data.emotion_label_map.anger=sadness", {"emotion", "influenced", "regulation"}),
        ("model.held_out=0.2", {"plain", "influenced", "regulation"}),
        ("train.cpus=1", set()),
        *(
            (override, {"emotion", "plain", "influenced", "regulation"})
            for override in (
                "seed=1",
                "data.split_seed=1",
                "data.image_size=16",
                "data.augment=true",
                "train.workers=2",
            )
        ),
    ],
)
def test_a_key_changes_the_stages_that_it_touches_and_no_others(synthetic, override, changed):
    before, after = stage_keys({"data.path": synthetic}), stage_keys({"data.path": synthetic}, override)
    assert {name for name in before if before[name] != after[name]} == changed


def test_the_gate_can_be_fitted_on_rows_that_the_encoders_never_saw(synthetic):
    recipe, prepared = prepare({"data.path": synthetic, "model.held_out": 0.2})
    places = Places.from_environment()
    _, plain, influenced, gate = (
        set(s.rows.train) for s in plan(places, recipe, prepared.folds[0], "cpu", places.runs).steps
    )
    assert plain == influenced
    assert (plain & gate, plain | gate) == (set(), set(prepared.folds[0].rows["data"].train))


def test_the_emotion_set_never_trains_on_what_the_main_dataset_evaluates(synthetic):
    _, prepared = prepare({"data.path": synthetic, "data.emotion_path": synthetic, "data.split": "kfold"})
    for fold in prepared.folds:
        main, emotion = fold.rows["data"], fold.rows["emotion"]
        assert {*emotion.train, *emotion.val} == set(main.train)


def test_no_cache_changes_a_result_and_pruning_keeps_the_model(own_home, tmp_path):
    settings = TINY | {"data.path": write_tree(tmp_path / "data", 100), "model.freeze": True}
    cold = affectlab.train("regulation/demo", settings)
    assert cached(own_home, "features") == 300
    affectlab.train("regulation/demo", settings, "train.lr=0.1")
    assert cached(own_home, "features") == 300

    for file in (*own_home.glob("cache/*/*/*/*.bin"), *own_home.glob("cache/*/stages/*")):
        os.truncate(file, file.stat().st_size - 7)
    mended = affectlab.train("regulation/demo", settings)
    assert not mended["stages"][0]["reused"]
    assert predictions(mended) == predictions(cold)

    assert affectlab.cache("prune", older_than=1)["bytes"] == 0
    assert affectlab.cache("list")["bytes"] == affectlab.cache("prune")["bytes"] > 0
    assert affectlab.cache("list")["entries"] == []
    assert affectlab.predict(cold["run_id"], image=tmp_path / "data/red/0-0.png")["label"] in COLOURS
    assert predictions(affectlab.train("regulation/demo", settings)) == predictions(cold)


def test_unreadable_files_are_listed_until_there_are_too_many(tmp_path):
    data = write_tree(tmp_path, 10)
    os.truncate(data / "red/0-0.png", 100)
    _, prepared = prepare(TINY, {"data.path": data})
    assert [(one.path, "damaged" in one.reason) for one in prepared.skipped] == [(str(data / "red/0-0.png"), True)]
    (data / "red/0-1.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"2 of the 30 recordings .* data\.max_unreadable"):
        prepare(TINY, {"data.path": data})
    assert len(prepare(TINY, {"data.path": data, "data.max_unreadable": 0.1})[1].skipped) == 2
