import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import affectlab
from affectlab import InputError
from affectlab.datasets.labels import label
from affectlab.datasets.recordings import Dataset, Recording, Source
from affectlab.datasets.samples import Samples
from affectlab.datasets.splits import split
from affectlab.media import Span
from affectlab.storage import Location
from support import COLOURS, data_config, picture, write_manifest, write_tree


def viewings(subjects=8, stimuli=12, classes=3):
    return [
        Recording(f"{s}-{t}", {}, {"label": f"c{t % classes}"}, group=f"s{s}", stimulus=f"t{t}")
        for s in range(subjects)
        for t in range(stimuli)
    ]


def drawn(recordings, windows=1, personal=False, official=False, **values):
    config, dataset = data_config(**values), Dataset("study", "manifest", recordings, official_split=official)
    samples = Samples.of(label(dataset, config), [range(windows)] * len(recordings))
    return samples, split(samples, dataset, config, personal)


def apart(values, fold):
    train, val, test = (set(values[rows]) for rows in (fold.train, fold.val, fold.test))
    return bool(train and val and test) and not (train & val or train & test or val & test)


@given(
    subjects=st.integers(5, 12),
    stimuli=st.integers(6, 14),
    windows=st.integers(1, 3),
    mode=st.sampled_from(["auto", "group", "kfold", "loso"]),
    hold_out=st.sampled_from(["group", "stimulus", "both", "recording"]),
    seed=st.integers(0, 1000),
)
def test_nothing_leaks_and_no_row_is_lost(subjects, stimuli, windows, mode, hold_out, seed):
    samples, result = drawn(
        viewings(subjects, stimuli), windows, split=mode, hold_out=hold_out, split_seed=seed, folds=3
    )
    for fold in result.folds:
        assert apart(samples.recording_ids, fold)
        assert hold_out not in ("group", "both") or apart(samples.groups, fold)
        assert hold_out not in ("stimulus", "both") or apart(samples.stimuli, fold)
        assert hold_out == "both" or sum(fold.counts.values()) == len(samples)
    assert ("subjects are shared" in result.protocol) == (hold_out in ("stimulus", "recording"))
    assert ("stimuli are shared" in result.protocol) == (hold_out in ("group", "recording"))
    if mode in ("kfold", "loso") and hold_out != "both":
        assert sorted(np.concatenate([fold.test for fold in result.folds])) == list(range(len(samples)))


@given(st.randoms(use_true_random=False))
def test_the_order_of_rows_changes_nothing(random):
    def test_ids(recordings, **values):
        samples, result = drawn(recordings, hold_out="recording", **values)
        return set(samples.ids[result.folds[0].test])

    shuffled = random.sample(viewings(), 96)
    assert test_ids(shuffled) == test_ids(viewings()) != test_ids(viewings(), split_seed=1)


def test_classes_keep_their_shares_and_a_rare_one_trains():
    labels = ["a"] * 300 + ["b"] * 100 + ["rare"]
    samples, result = drawn([Recording(str(at), {}, {"label": name}) for at, name in enumerate(labels)])
    (fold,) = result.folds
    assert samples.class_counts(fold.test) == {"a": 60, "b": 20, "rare": 0}
    assert samples.class_counts(fold.val) == {"a": 45, "b": 15, "rare": 0}


def test_loso_tests_one_subject_in_each_fold():
    samples, result = drawn(viewings(), split="loso")
    assert sorted(tuple(set(samples.groups[fold.test])) for fold in result.folds) == [(f"s{s}",) for s in range(8)]


def test_within_and_random_say_what_they_share():
    samples, within = drawn(viewings(stimuli=30), 3, split="within")
    assert apart(samples.recording_ids, within.folds[0])
    assert len(set(samples.groups[within.folds[0].test])) == 8
    assert "subjects are shared" in within.protocol
    assert "windows of one recording are on both sides" in drawn(viewings(), 3, split="random")[1].protocol


def test_a_split_column_that_leaks_is_refused_unless_it_is_official():
    sides = [("s1", "train"), ("s2", "train"), ("s3", "val"), ("s2", "test")] * 2
    recordings = [Recording(str(at), {}, {"label": f"c{at // 4}"}, g, split=s) for at, (g, s) in enumerate(sides)]
    with pytest.raises(InputError, match="these groups on two sides: s2"):
        drawn(recordings)
    assert "subjects are shared" in drawn(recordings, official=True)[1].protocol
    assert "subjects are shared" in drawn(recordings, hold_out="recording")[1].protocol


def test_people_without_a_group_are_refused_with_the_likely_column():
    plain = [Recording(str(at), {}, {"label": f"c{at % 2}"}) for at in range(20)]
    named = [Recording(one.id, {}, {**one.columns, "participant_id": one.id}) for one in plain]
    with pytest.raises(InputError, match=r"data.columns.group=participant_id.*data.hold_out=recording"):
        drawn(named)
    with pytest.raises(InputError, match="no group column"):
        drawn(plain, personal=True)
    assert drawn(plain, personal=True, hold_out="recording")[1].protocol.startswith(
        "held-out recordings; there is no group column, so subjects may be shared"
    )


@pytest.mark.parametrize(
    ("recordings", "values", "message"),
    [
        (viewings(subjects=2), {}, "2 groups, which leaves nothing"),
        (viewings(subjects=4), {"split": "kfold"}, "data.folds=5 needs as many groups"),
        ([*viewings(), Recording("lost", {}, {"label": "c0"})], {}, "but not lost"),
    ],
)
def test_a_split_that_cannot_be_drawn_says_why(recordings, values, message):
    with pytest.raises(InputError, match=message):
        drawn(recordings, **values)


def test_a_training_file_that_is_a_copy_of_a_test_file_is_dropped_and_listed(tmp_path):
    for seed, side in enumerate(("train", "val", "test")):
        write_tree(tmp_path / side, 4, seed=seed)
    shutil.copy(tmp_path / "test/red/2-0.png", tmp_path / "train/red/copy.png")
    report = affectlab.inspect(tmp_path)
    assert report["folds"] == [{"train": 12, "val": 12, "test": 12}]
    assert [(one["path"], "same bytes as test/red/2-0.png" in one["reason"]) for one in report["skipped"]] == [
        (str(tmp_path / "train/red/copy.png"), True)
    ]


def test_a_picture_that_all_viewers_saw_is_a_stimulus_and_no_copy(tmp_path):
    for name, colour in COLOURS.items():
        picture(colour, 0).save(tmp_path / f"{name}.png")
    rows = [{"image": f"{n}.png", "label": n, "group": s, "stimulus": n} for s in range(6) for n in COLOURS]
    report = affectlab.inspect(write_manifest(tmp_path, rows))
    assert (report["skipped"], sum(report["folds"][0].values())) == ([], 18)
    assert "stimuli are shared" in report["protocol"]


def test_several_ratings_of_one_picture_stay_on_one_side(tmp_path):
    write_tree(tmp_path)
    rows = [{"image": file, "label": file.parent.name} for file in tmp_path.glob("*/*.png") for _ in range(4)]
    report = affectlab.inspect(write_manifest(tmp_path, rows))
    assert (report["skipped"], report["folds"]) == ([], [{"train": 80, "val": 16, "test": 24}])


def test_overlapping_parts_of_a_file_stay_on_one_side():
    starts = [10 * trial + shift for trial in range(20) for shift in (0, 4, 6)]  # trials touch, but do not overlap
    sources = {
        start: {"eeg": Source(Location("/s1.edf"), span=Span(start, start + (6 if start % 10 < 6 else 4)))}
        for start in starts
    }
    recordings = [Recording(str(start), sources[start], {"label": f"c{start // 100}"}, "s1") for start in starts]
    samples, result = drawn(recordings, split="within")
    assert apart(np.array(starts) // 10, result.folds[0])
    assert len(set(samples.takes)) == 20
