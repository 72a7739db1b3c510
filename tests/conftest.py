"""Tests share one Ray, which AffectLab starts as it does for a user, and one home."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

import affectlab
from affectlab.engine import cluster
from support import TINY

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "AFFECTLAB_STORAGE", "AFFECTLAB_STUDY_DB", "AFFECTLAB_TOKEN"):
        os.environ.pop(name, None)
    folder = tmp_path_factory.mktemp("home")
    os.environ.update(AFFECTLAB_HOME=str(folder), AWS_EC2_METADATA_DISABLED="true", MLFLOW_DISABLE_TELEMETRY="true")
    yield folder
    cluster.disconnect()


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTLAB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def no_ray():
    """For tests whose commands start their own."""
    cluster.disconnect()


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    return Path(affectlab.synth("regulation", tmp_path_factory.mktemp("synthetic"))["path"])


@pytest.fixture(scope="session")
def trained(home, synthetic):
    """The whole regulated model, registered as `patterns`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTLAB_HOME", str(home))
        return affectlab.train("regulation/demo", {"data.path": synthetic}, register="patterns")


@pytest.fixture(scope="session")
def regressor(home, tmp_path_factory):
    """Predicts how red and how green a picture is."""
    from support import write_rated

    manifest = write_rated(tmp_path_factory.mktemp("rated"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTLAB_HOME", str(home))
        settings = {"data.path": manifest, "data.target": ["red", "green"], "train.epochs": 15}
        return manifest, affectlab.train("regulation/demo", TINY, settings)


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("AFFECTLAB_SAMPLES"):
        pytest.skip("AFFECTLAB_SAMPLES does not name a folder of real samples")
    return Path(os.environ["AFFECTLAB_SAMPLES"])


@pytest.fixture(scope="session")
def viewings(tmp_path_factory):
    return Path(affectlab.synth("bioart", tmp_path_factory.mktemp("viewings"))["path"])
