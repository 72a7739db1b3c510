"""MIDI files written byte by byte, and guqin tables, with answers that can be worked out by hand."""

import struct

import numpy as np
import pytest

import affectlab
from affectlab import InputError
from affectlab.errors import UnreadableError
from affectlab.media import Span, Upload, acoustics
from affectlab.media.midi.decoder import NoteDecoder
from affectlab.media.midi.notes import read_notes
from affectlab.media.midi.statistics import NAMES
from affectlab.media.midi.synthesis import render
from affectlab.media.speech import SpeechDecoder
from sounds import midi_bytes, note, tempo, tune
from support import cli, write_manifest

MAJOR, MINOR = np.array([60, 64, 67, 72, 67, 64, 60, 62, 65, 67, 71, 60]), np.array([60, 63, 67, 72, 67, 63] * 2)
SLOWING = tempo(0, 120) + tempo(2, 30)


def statistics(*tracks):
    return dict(zip(NAMES, NoteDecoder(segments=2)(Upload(midi_bytes(*tracks))).samples[0, 0].tolist(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        midi_bytes(SLOWING + tune([60, 62, 64, 65]), kind=0),
        midi_bytes(SLOWING, note(0, 60) + note(2, 64), note(1, 62, channel=1) + note(3, 65, channel=1), ticks=1024),
        midi_bytes(tune([60, 62, 64, 65]), SLOWING, ticks=48),
        b"RIFF" + struct.pack("<I", 99) + b"RMIDdata" + bytes(4) + midi_bytes(SLOWING, tune([60, 62, 64, 65])),
    ],
    ids=["type 0", "type 1", "tempo in a later track", "rmi"],
)
def test_times_follow_the_tempo_map(content):
    notes = read_notes(Upload(content))
    assert (notes.pitch.tolist(), notes.start, notes.seconds) == ([60, 62, 64, 65], pytest.approx([0, 0.5, 1, 3]), 5)


def test_the_pedal_holds_a_note_until_it_is_lifted():
    pedal = [(0.5, b"\xb0\x40\x7f"), (2.5, b"\xb0\x40\x00")]
    assert read_notes(Upload(midi_bytes(tune([60, 62, 64]) + pedal))).damped == pytest.approx([1.25, 1.25, 1.5])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (midi_bytes(), "no notes"),
        (midi_bytes(SLOWING), "no notes"),
        (b"ID3 and then some sound", "not a MIDI file"),
        (midi_bytes(tune(MAJOR))[:40], "damaged or cut short"),
        (midi_bytes(tune(MAJOR), kind=2), "of type 2"),
        (midi_bytes(tune(MAJOR), ticks=-6360), "SMPTE"),
        (midi_bytes(note(0, 60, beats=7300)), "longer than 1 h"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_music_says_why(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_notes(Upload(content))


def test_mode_pace_and_dynamics_are_found_in_any_key():
    major, minor, moved = (
        statistics(tune(MAJOR)),
        statistics(tune(MINOR, 0.25, velocity=30)),
        statistics(tune(MAJOR + 5)),
    )
    assert major["major over minor"] > 0 > minor["major over minor"]
    assert minor["share of minor triads"] == 1
    assert np.expm1([major["log notes a second"], minor["log notes a second"]]) == pytest.approx([2, 8])
    assert (major["velocity mean"], minor["velocity mean"]) == (80, 30)
    changed = {name for name in NAMES if moved[name] != pytest.approx(major[name], abs=1e-5)}
    assert changed == {"pitch mean", "melody mean", "bass mean"}


@pytest.mark.parametrize("track", [note(0, 60), tune([36, 38], channel=9), note(0, 0) + note(40, 127)], ids=range(3))
@pytest.mark.parametrize("decoder", [NoteDecoder(segments=16, window=0.25), SpeechDecoder(segments=4, midi=True)])
def test_one_note_drums_alone_and_long_rests_have_finite_features(track, decoder):
    assert np.isfinite(decoder(Upload(midi_bytes(track))).samples).all()


def test_the_first_seconds_are_that_span():
    content = midi_bytes(tune(MAJOR))
    cut, spanned = NoteDecoder(segments=2, first_seconds=2)(Upload(content)), Upload(content, Span(end=2))
    assert (cut.extent, cut.samples) == ((0, 2), pytest.approx(NoteDecoder(segments=2)(spanned).samples))


def test_notes_are_played_at_their_pitch_and_time():
    heard = acoustics.pitch(render(read_notes(Upload(midi_bytes(note(0, 57) + note(2, 69)))), 0, 1.5))
    assert heard[[25, 75, 125]] == pytest.approx([220, np.nan, 440], rel=0.005, nan_ok=True)


def piece(folder, **changes):
    """Ten seconds of steps on open strings in C, then ten of leaps and slides in D, at one pace."""
    calm = [(pitch, 0, 0, "open") for pitch in ["C3", "D3", "E3", "G3", "A3", "G3", "G3", "G3", "E3", "C3"]]
    tones = ["stopped", "泛音"]
    wild = [(pitch, "yes", int(at < 2), tones[at % 2]) for at, pitch in enumerate([62, 71, 54, 66, 57] * 2)]
    names = ("Time", "pitch", "glissando", "compound", "timbre")
    rows = [dict(zip(names, (at, *row), strict=True)) for at, row in enumerate(calm + wild)]
    return write_manifest(folder, [*reversed(rows[1:]), rows[0] | changes], "notes.csv")


def test_guqin_features_are_those_planted_and_tempo_varies_least(tmp_path):
    result = affectlab.guqin(piece(tmp_path), out=tmp_path / "curves.svg")
    calm, wild = result["windows"]
    names = ("leaps", "tempo", "glissando", "compound", "timbre")
    assert [calm[name] for name in names] == [0, 1, 0, 0, 0]
    assert [wild[name] for name in names] == pytest.approx([0.9, 1, 1, 0.2, 0.75])
    assert (calm["mode"], calm["modulation"] + wild["modulation"]) == ("G zhi", pytest.approx(2 / 6))
    assert (next(iter(result["variation"])), list(result["variation"])[-1]) == ("glissando", "tempo")
    assert "Share of glissandi" in (tmp_path / "curves.svg").read_text()
    assert "20 notes in 4 windows" in cli("guqin", tmp_path / "notes.csv", "--window", 5).stdout


@pytest.mark.parametrize("change", [{"pitch": "H2"}, {"timbre": "plucked"}, {"Time": "soon"}, {"glissando": "2"}])
def test_a_guqin_cell_that_cannot_be_read_is_named(tmp_path, change):
    with pytest.raises(
        InputError, match=rf"notes.csv cannot be used: it gives note 20 .* `{next(iter(change.values()))}`"
    ):
        affectlab.guqin(piece(tmp_path, **change))
