from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import affectlab
from affectlab import InputError
from affectlab.config import keys
from affectlab.config.recipes import load_recipe, shipped_recipes
from affectlab.config.spaces import load_space, shipped_spaces
from affectlab.target import Target
from affectlab.workload import installed

CLASSES = Target("classification", ("a", "b"))


def quick(*overrides):
    return load_recipe("regulation/quick", overrides).config


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_recipe_loads_and_is_described(name):
    assert load_recipe(name).name == name
    assert affectlab.catalog()["recipes"][name]


@pytest.mark.parametrize("name", shipped_spaces())
def test_every_space_loads(name):
    workload = next((one for one in installed() if name.startswith(f"{one}_")), "regulation")
    recipe = f"{workload}/quick"
    assert load_space(name, load_recipe(recipe).config).parameters


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "Did you mean train.epochs"),
        ("trian.lr=1", "Did you mean train.lr"),
        ("lr=1", "Did you mean train.lr"),
        ("stages.plain.epoch=1", "Did you mean stages.plain.epochs"),
        ("train.lr=fast", "train.lr cannot be 'fast'"),
        ("train.lr=nan", "finite"),
        ("train.epochs=-1", "greater than or equal to 0"),
        ("train=3", "holds other keys"),
        ("train.lr", "key=value"),
        ("data.bins=[5,3]", "must rise"),
        ("model.variant=fancy", "learn_e_reg"),
        ("model.intensity.fear=2", "less than or equal to 1"),
    ],
)
def test_a_bad_override_names_its_cause(override, message):
    with pytest.raises(InputError, match=message):
        quick(override)


def test_text_stays_text_and_numbers_become_numbers(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("extends: regulation/quick\ntrain: {lr: 1e-4}\ndata.label_map: {no: 007, 1.5: NA, odd: null}\n")
    config = load_recipe(file, ["data.path=2024", "data.label_map.a.b=None"]).config
    assert (config.train.lr, config.train.optimizer, config.data.path) == (1e-4, "adam", (str(Path.cwd() / "2024"),))
    assert config.data.label_map == {"no": "007", "1.5": "NA", "odd": None, "a.b": "None"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: regulation/quick\nseed: 1\nseed: 2\n", "line 3.*given twice"),
        ("extends: mine.yaml\n", "extends itself"),
        ("train: {lr: 1}\n", "must say `extends"),
        ("- a\n", "key: value"),
        ("workload: regulation\ntrain: {lrr: 1}\n", "mine.yaml: There is no key train.lrr"),
        ("workload: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
    ],
)
def test_a_bad_recipe_names_its_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "mine.yaml")


def test_a_stage_overrides_only_what_it_sets():
    config = keys.updated(quick("stages.emotion.epochs=2"), {"train.lr": 0.5})
    assert (config.schedule("emotion").epochs, config.schedule("emotion").lr) == (2, 0.5)
    assert config.schedule("plain").epochs == config.train.epochs


@given(st.text(min_size=1), st.floats(0, 1), st.floats(1e-9, 10))
def test_a_config_survives_being_stored(name, intensity, lr):
    config = quick({f"model.intensity.{name}": intensity}, f"train.lr={lr!r}")
    assert (config.model.intensity, config.train.lr) == ({name: intensity}, lr)
    assert keys.build(type(config), keys.dotted(config)) == config


@pytest.mark.parametrize("spelling", ["Rand-Learn-E-Reg", "rand_learn", "rand_learn_e_reg"])
def test_variants_can_be_spelt_as_in_the_paper(spelling):
    assert quick(f"model.variant={spelling}").model.variant == "rand_learn_e_reg"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"train.lrr": {"uniform": [0.1, 1]}}, "Did you mean train.lr"),
        ({"seed": {"int": [0, 5]}}, "cannot be swept"),
        ({"data.split_seed": {"choice": [0, 1]}}, "cannot be swept"),
        ({"data.label_map.a": {"choice": ["b", "c"]}}, "cannot be swept"),
        ({"train.workers": {"choice": [1, 2]}}, "same for all trials"),
        ({"train.lr": {"normal": [0, 1]}}, "needs one of"),
        ({"train.lr": {"uniform": [1, 0.1]}}, "lower first"),
        ({"train.lr": {"uniform": [-1, 1]}}, "greater than 0"),
        ({"train.epochs": {"uniform": [1, 5]}}, "whole numbers"),
        ({"train.weight_decay": {"loguniform": [0, 1]}}, "above 0"),
        ({"train.optimizer": {"choice": ["adam", "lion"]}}, "lion"),
        ({"train.lr": {"choice": []}}, "at least one"),
        ({"train.lr": {"choice": [1], "when": {"train.lr": 1}}}, "depend on each other"),
        ({}, "no parameters"),
    ],
)
def test_a_bad_space_names_its_cause(parameters, message):
    with pytest.raises(InputError, match=message):
        load_space({"parameters": parameters}, quick())


def test_a_wildcard_expands_over_the_classes_that_are_not_named():
    parameters = {"model.intensity.*": {"uniform": [0, 1]}, "model.intensity.joy": {"choice": [1]}}
    space = load_space({"parameters": parameters}, quick())
    expanded = space.for_data(quick(), CLASSES, {"model.intensity": ("fear", "joy")})
    assert {one.key: one.kind for one in expanded.parameters} == {
        "model.intensity.fear": "uniform",
        "model.intensity.joy": "choice",
    }
    assert expanded.metrics == ("accuracy",)


def test_a_metric_must_fit_the_task():
    space = load_space({"metric": "ccc", "parameters": {"train.lr": {"choice": [1]}}}, quick())
    with pytest.raises(InputError, match="this is classification"):
        space.for_data(quick(), CLASSES, {})
