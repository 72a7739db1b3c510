"""SAVEE, RML, RAVDESS and EMOPIA in their published layouts, and class folders of sound."""

from collections import Counter

import numpy as np
import pytest

import affectlab
from affectlab import InputError
from affectlab.config.recipes import load_recipe
from affectlab.datasets.reading import read_dataset
from affectlab.engine import preparation
from affectlab.media.video.writing import write_video
from sounds import midi_bytes, tune, voice, write_sound
from support import data_config

SIX = {"angry", "disgust", "fearful", "happy", "sad", "surprised"}
SAVEE = [(who, code) for who in ("DC", "JE", "JK", "KL") for code in ("a", "d", "f", "h", "n", "sa", "su")]


def tree(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def savee(folder, pattern="AudioData/{}/{}01.wav"):
    return tree(folder, [pattern.format(*take) for take in SAVEE])


def rml(folder):
    speakers = ["rml-1/s1", "rml-1/s2/mandarin", "rml-1/s2/english", "rml-2/s6", "rml-2/s7"]
    return tree(folder, [f"{one}/{code}1.avi" for one in speakers for code in ("an", "di", "fe", "ha", "sa", "su")])


def labels(dataset):
    return Counter(one.columns["label"] for one in dataset.recordings)


def inputs_of(recipe, **settings):
    data = preparation.read(load_recipe(f"audiovisual/{recipe}", [{f"data.{key}": v for key, v in settings.items()}]))
    return list(data.recipe.workload.inputs(data.recipe.config))


@pytest.mark.parametrize("pattern", ["AudioData/{}/{}01.wav", "ALL/{}_{}01.wav", "{}_{}01.wav"])
def test_savee_tells_sadness_from_surprise_nested_or_flat(tmp_path, pattern):
    dataset = read_dataset(data_config(savee(tmp_path, pattern)))
    assert (dataset.format, labels(dataset)) == ("savee", dict.fromkeys(SIX | {"neutral"}, 4))
    assert {one.id: (one.columns["label"], one.group) for one in dataset.recordings}["JE_su01"] == ("surprised", "JE")


def test_savee_pairs_sound_with_unpadded_video_and_lists_what_has_no_pair(tmp_path):
    savee(savee(tmp_path), "AudioVisualClip/{}/{}1.avi")
    (tmp_path / "AudioVisualClip/KL/h1.avi").unlink()
    both = read_dataset(data_config(tmp_path))
    assert [source.location.name for source in both.recordings[0].sources.values()] == ["a1.avi", "a01.wav"]
    assert [(one.path, one.reason) for one in both.excluded] == [("KL_h01", "its video is not in this download")]
    assert len(read_dataset(data_config(tmp_path, inputs="audio")).recordings) == len(SAVEE)
    assert (inputs_of("quick", path=tmp_path), inputs_of("audio", path=tmp_path)) == (["video", "audio"], ["audio"])
    assert inputs_of("quick", path=tmp_path, inputs="video") == ["video", "video.sound"]


def test_rml_finds_speakers_above_languages_and_is_heard_through_its_videos(tmp_path):
    dataset = read_dataset(data_config(rml(tmp_path)))
    assert (dataset.format, labels(dataset)) == ("rml", dict.fromkeys(SIX, 5))
    assert Counter(one.group for one in dataset.recordings) == {"s1": 6, "s2": 12, "s6": 6, "s7": 6}
    found = [inputs_of(recipe, path=tmp_path) for recipe in ("paper", "audio", "video")]
    assert found == [["video", "video.sound"], ["audio"], ["video"]]


def test_ravdess_joins_its_archives_and_prefers_video_with_sound(tmp_path):
    takes = [f"{channel}-0{emotion}-01-02-01-07" for channel in ("01", "02") for emotion in range(1, 9)]
    kinds = ("Audio/Actor_07/03-{}.wav", "Video/Actor_07/01-{}.mp4", "Video/Actor_07/02-{}.mp4")
    dataset = read_dataset(data_config(tree(tmp_path, [kind.format(take) for kind in kinds for take in takes])))
    order = ["neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised"]
    assert [one.columns["label"] for one in dataset.recordings] == 2 * order
    assert {(one.group, one.sources["video"].location.name[:2]) for one in dataset.recordings} == {("Actor_07", "01")}
    assert dataset.recordings[-1].columns["channel"] == "song"


def test_one_corpus_is_another_s_test_set_whether_it_has_sound_files_or_not(tmp_path):
    paths = {"path": rml(tmp_path / "rml"), "test_path": savee(tmp_path / "savee")}
    with pytest.raises(InputError, match=r"data\.label_map\.neutral=null"):
        inputs_of("audio", **paths)
    assert inputs_of("audio", **paths, label_map={"neutral": None}) == ["audio"]
    assert inputs_of("audio", path=paths["test_path"], test_path=paths["path"]) == ["audio"]


def test_emopia_keeps_underscores_in_a_song_and_its_own_split(tmp_path):
    clips = {"train": ["Q1_a_b-c_0", "Q2_a_b-c_1", "Q2_-def_0"], "val": ["Q1_g_0"], "test": ["Q2_h_0"], "": ["Q3_i_0"]}
    root = tree(tmp_path / "EMOPIA_1.0", [f"midis/{name}.mid" for names in clips.values() for name in names])
    assert not any(one.split for one in read_dataset(data_config(tmp_path)).recordings)
    (root / "split").mkdir()
    for split in ("train", "val", "test"):
        (root / f"split/{split}_clip.csv").write_text(
            ",clip_name\n" + "".join(f"0,{one}.mid\n" for one in clips[split])
        )
    dataset = read_dataset(data_config(tmp_path))
    found = {one.id: (one.group, one.split, one.columns["label"]) for one in dataset.recordings}
    assert (found["Q2_a_b-c_1"], found["Q1_g_0"], len(dataset.excluded)) == (
        ("a_b-c", "train", "Q2"),
        ("g", "val", "Q1"),
        1,
    )
    (root / "label.csv").write_text("ID,4Q,annotator\nQ1_g_0,7,A\n")
    with pytest.raises(InputError, match=r"label\.csv gives Q1_g_0 the quadrant `7`"):
        read_dataset(data_config(tmp_path))


def test_inspect_opens_class_folders_of_sound_and_midi_and_names_each_bad_file(tmp_path):
    for at, name in enumerate(f"{label}/{number}" for label in ("low", "high") for number in range(6)):
        tree(tmp_path, [f"sound/{name}.wav", f"notes/{name}.mid", f"sound/{name}.jpg"])
        write_sound(tmp_path / f"sound/{name}.wav", voice(100 + at, 0.1 if at else 0.01), 16_000)
        (tmp_path / f"notes/{name}.mid").write_bytes(midi_bytes(tune([60 + at] if at else [])))
    for kind, folder, reason in (("audio", "sound", "too short for one frame"), ("midi", "notes", "no notes")):
        report = affectlab.inspect(tmp_path / folder, "data.hold_out=recording")
        assert (report["inputs"], report["classes"]) == ([kind], {"high": 6, "low": 5})
        assert "low/0." in report["skipped"][0]["path"] and reason in report["skipped"][0]["reason"]


def test_inspect_checks_the_tracks_of_videos_when_asked_for_audio(tmp_path):
    for name, sound in (("loud", voice(200, 0.5)), ("mute", None)):
        write_video(tmp_path / f"{name}.mp4", [np.zeros((16, 16, 3), np.uint8)] * 2, 4, sound=sound)
    (skipped,) = affectlab.inspect(tmp_path, "data.inputs=audio")["skipped"]
    assert skipped["path"].endswith("mute.mp4") and "no sound track" in skipped["reason"]


def test_the_real_ravdess_and_emopia(samples):
    named, listed = (read_dataset(data_config(samples / "ravdess", format=kind)) for kind in ("ravdess", "manifest"))
    found, expected = (
        {one.path: (one.columns["label"], one.group) for one in its.recordings} for its in (named, listed)
    )
    assert found == expected
    report = affectlab.inspect(samples / "emopia")
    assert (report["classes"], report["groups"]) == ({"Q1": 250, "Q2": 265, "Q3": 253, "Q4": 310}, 387)
    assert (report["folds"], report["skipped"]) == ([{"train": 876, "val": 114, "test": 88}], [])
