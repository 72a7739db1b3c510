"""Streams and traces of labels on one clock, and what a second of signal is reduced to."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectlab import InputError
from affectlab.datasets.alignment import alignment_notes
from affectlab.datasets.labels import label
from affectlab.datasets.reading import read_dataset
from affectlab.datasets.recordings import Source
from affectlab.datasets.screening import screen
from affectlab.engine.decoding import decode_recording
from affectlab.errors import UnreadableError
from affectlab.media.signals import artefacts
from affectlab.media.signals.features import FeatureDecoder
from affectlab.storage import Location
from support import data_config, raw_of, waves, write_manifest

MEANS = {
    kind: FeatureDecoder(kind, 1, None, centred=False, unit="uV" if kind == "eeg" else None) for kind in ("eeg", "gsr")
}


def write_clock(file, seconds, rate, heading):
    """A signal whose value is its own time."""
    time = np.arange(round(seconds * rate)) / rate
    np.savetxt(file, np.column_stack([time, time + 0.5 / rate]), "%.6f", ",", header=f"time (s),{heading}", comments="")


def decoded(folder, rows, inputs=("eeg",), **settings):
    config = data_config(write_manifest(folder, rows), **settings)
    labelled = label(read_dataset(config), config)
    each = [decode_recording({name: MEANS[name] for name in inputs}, one) for one in labelled.dataset.recordings]
    return labelled, [outcome for outcome, _ in each], [arrays for _, arrays in each]


def traced(folder, text, row=(), **settings):
    """The label of each window of ten seconds of EEG."""
    write_clock(folder / "eeg.csv", 10, 32, "Cz")
    (folder / "trace.csv").write_text(text)
    labelled, outcomes, _ = decoded(folder, [{"eeg": "eeg.csv", "trace": "trace.csv", **dict(row)}], **settings)
    samples = screen(labelled, outcomes)[1].samples
    values = (
        [samples.target.names[one] for one in samples.labels] if samples.target.classifies else samples.labels.tolist()
    )
    return dict(zip(samples.window.tolist(), values, strict=True))


@given(st.sampled_from([32, 125, 500]), st.sampled_from([4, 51.2]), st.integers(-6, 6), st.integers(0, 3))
def test_streams_of_any_rate_line_up_by_time_and_offset(tmp_path_factory, eeg_rate, gsr_rate, halves, start):
    folder, offset = tmp_path_factory.mktemp("streams"), halves / 2
    write_clock(folder / "eeg.csv", 8, eeg_rate, "Cz")
    write_clock(folder / "gsr.csv", 10, gsr_rate, "GSR")
    row = {"eeg": "eeg.csv", "gsr": "gsr.csv", "gsr_offset": offset, "start": start, "label": "a"}
    _, (outcome,), (arrays,) = decoded(folder, [row], ("eeg", "gsr"))
    seconds = [at for at in range(start, 8) if 0 <= at + offset <= 9]
    assert outcome.windows == tuple(at - start for at in seconds)
    assert arrays["eeg"].ravel() == pytest.approx(np.add(seconds, 0.5), abs=0.02)
    assert arrays["gsr"].ravel() == pytest.approx(np.add(seconds, 0.5 + offset), abs=0.03)


def test_streams_of_different_lengths_say_so_and_those_that_never_meet_are_named(tmp_path):
    write_clock(tmp_path / "eeg.csv", 5, 32, "Cz")
    write_clock(tmp_path / "gsr.csv", 8, 4, "GSR")
    rows = [{"eeg": "eeg.csv", "gsr": "gsr.csv", "gsr_offset": offset, "label": "a"} for offset in (3, 0, -20)]
    labelled, (even, uneven, apart), _ = decoded(tmp_path, rows, ("eeg", "gsr"))
    assert alignment_notes(labelled.dataset.recordings[:1], [even], 1) == []
    (note,) = alignment_notes(labelled.dataset.recordings[:2], [even, uneven], 1)
    assert "1 of the 2 recordings, such as eeg.csv#2 (eeg 0 to 5 s, gsr 0 to 8 s)" in note
    assert apart.path == f"{tmp_path}/eeg.csv and {tmp_path}/gsr.csv"
    assert "do not overlap" in apart.reason and "gsr 20 to 28 s" in apart.reason


@pytest.mark.parametrize(
    ("header", "stamp", "separator"),
    [
        ("time", "{:.2f}".format, ","),
        ("Time (ms)", lambda time: f"{1000 * time:.0f}", ","),
        ("timestamp", "0:{:05.2f}".format, "\t"),
        ("t", lambda time: f"{time:.2f}".replace(".", ","), ";"),
    ],
)
def test_a_trace_gives_each_second_its_mean_valence_and_arousal(tmp_path, header, stamp, separator):
    times, ratings = np.arange(24) / 4, np.random.default_rng(0).uniform(-1, 1, (24, 2)).round(3)
    rows = [
        [header, "Valence", "Arousal"],
        *([stamp(time), *map(str, its)] for time, its in zip(times, ratings, strict=True)),
    ]
    labels = traced(tmp_path, "\n".join(map(separator.join, rows)))
    assert list(labels) == [0, 1, 2, 3, 4, 5]
    assert np.array(list(labels.values())) == pytest.approx(ratings.reshape(6, 4, 2).mean(1))


def test_a_trace_follows_the_rows_start_and_its_own_offset_and_skips_what_was_not_rated(tmp_path):
    text = "time,valence\n" + "".join(f"{at},{'NaN' if at == 5 else at + 0.5}\n" for at in range(20))
    assert traced(tmp_path, text, {"start": 2, "end": 6, "trace_offset": 1}) == {0: [3.5], 1: [4.5], 3: [6.5]}


def test_a_value_holds_until_the_next_stamp(tmp_path):
    assert traced(tmp_path, "time,arousal\n0,0.2\n1.5,0.6\n3,0.1\n") == {
        window: [pytest.approx(value)] for window, value in enumerate([0.2, 0.4, 0.6, 0.1])
    }


def test_a_trace_can_be_cut_into_classes_or_hold_them(tmp_path):
    ratings = "time,valence,arousal\n0,2,1\n1,8,1\n2,3,1\n"
    assert traced(tmp_path, ratings, target="valence", bins=[5]) == {0: "low", 1: "high", 2: "low"}
    classes = "onset,label\n0,sad\n1.2,rest\n2.6,happy\n4,happy\n"
    assert traced(tmp_path, classes, label_map={"rest": None}) == {0: "sad", 3: "happy", 4: "happy"}
    assert set(traced(tmp_path, "time,label\n0,0\n0.4,1\n1.7,0\n3,0\n").values()) == {"0", "1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,valence\n0,1\n", "column called time"),
        ("time,valence\n", "no rows"),
        ("time,valence\n0,0.1\n50,0.2\n100,0.3\n", "time_s or time_ms"),
        ("time,valence\n1700000000,0.1\n1700000001,0.2\n", "time of day"),
        ("time,valence\n0,0.1\n2,0.2\n1,0.3\n", "backwards after 2"),
        ("time,valence\n0,0.1\nsoon,0.2\n", "`soon`"),
        ("time,valence\n0,0.1\n1,(0.2)\n2,(0.3)\n", r"valence `\(0.2\)`"),
        ("time,joy\n0,0.1\n1,0.2\n", "no column label, only joy"),
    ],
)
def test_a_bad_trace_is_named_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        traced(tmp_path, text)
    assert "trace.csv" in str(error.value)


@pytest.mark.parametrize("sfreq", [128, 500])
def test_band_power_is_a_sines_variance_in_its_own_band_at_any_rate(tmp_path, sfreq):
    raw_of(waves(4, sfreq, (6, 10.5, 21)), sfreq).save(tmp_path / "a_eeg.fif", verbose="error")
    decoder = FeatureDecoder("eeg", 1, None, edges=(4, 8, 13, 30))
    power = np.exp(decoder(Source(Location.of(tmp_path / "a_eeg.fif"))).samples).mean(0)
    assert power == pytest.approx(np.eye(3) * 20**2 / 2, abs=10)
    with pytest.raises(UnreadableError, match=r"Lower data\.bands"):
        FeatureDecoder("eeg", 1, None, edges=(4, 300))(Source(Location.of(tmp_path / "a_eeg.fif")))


def test_a_band_pass_leaves_the_mean_next_to_nothing(tmp_path):
    microvolts = waves(10, 500) + 300 + np.linspace(0, 50, 5000)
    raw_of(microvolts, 500).save(tmp_path / "a_eeg.fif", verbose="error")
    source = Source(Location.of(tmp_path / "a_eeg.fif"))
    recorded = mne.io.read_raw(tmp_path / "a_eeg.fif", verbose="error").get_data(units="uV")
    assert MEANS["eeg"](source).samples[..., 0] == pytest.approx(recorded.reshape(3, 10, 500).mean(2).T, abs=1e-3)
    assert abs(FeatureDecoder("eeg", 1, None, (1, 45), centred=False)(source).samples).max() < 2


def test_ica_takes_out_blinks_and_leaves_the_rhythms():
    random = np.random.default_rng(0)
    clean = random.normal(size=(6, 5)) @ waves(30, 128, (6, 9.3, 11.1, 17.7, 23.4)) / 2 + random.normal(size=(6, 3840))
    blinks = np.convolve(np.arange(3840) % 500 == 250, np.hanning(30), "same") * np.array([[200, 180, 60, 50, 10, 5]]).T
    assert np.std(artefacts.remove(clean + blinks, 128) - clean) < 0.35 * np.std(blinks)
    with pytest.raises(UnreadableError, match="too few"):
        artefacts.remove(clean[:1], 128)
