"""Whatever MNE opens: EDF, BDF, FIF, BrainVision, EEGLAB and the rest."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray

from affectlab.errors import UnreadableError
from affectlab.media.signals.channels import kind_of
from affectlab.media.signals.signal import Channel, Event, Signal, Stretch, trigger_onsets
from affectlab.media.signals.units import spelt

PRELOAD_BYTES = 64 << 20
GAP_ANNOTATIONS = ("bad_acq_skip", "boundary", "edge boundary", "bad boundary")
# The headers of the tags by which a FIF file names another file, which MNE would then open.
FIF_REFERENCES = (b"\0\0\0\x76\0\0\0\x0a", b"\0\0\0\x75\0\0\0\x03")
TYPE_UNITS = {"gsr": "S", "misc": "", "stim": "", "bio": ""}


def from_path(path: Path) -> Signal:
    header = b""
    if path.suffix.lower() in (".edf", ".bdf"):
        with path.open("rb") as file:
            header = file.read(256 * 1025)
    raw = mne.io.read_raw(path, preload=path.is_file() and path.stat().st_size < PRELOAD_BYTES, verbose="error")
    return _signal(raw, header)


def from_bytes(content: bytes, kind: str) -> Signal:
    """`kind` is "edf", "bdf" or "fif"."""
    if kind == "fif" and any(reference in content for reference in FIF_REFERENCES):
        raise UnreadableError("it is a FIF file that refers to another file. Save it as a single one")
    raw = getattr(mne.io, f"read_raw_{kind}")(io.BytesIO(content), preload=True, verbose="error")
    return _signal(raw, b"" if kind == "fif" else content)


def _signal(raw: Any, edf_header: bytes) -> Signal:
    if edf_header[192:197] in (b"EDF+D", b"BDF+D"):
        raise UnreadableError("it is a discontinuous EDF+D file, whose gaps would be lost. Export it as EDF+C")
    types = raw.get_channel_types()
    units = _edf_units(edf_header) if edf_header else [TYPE_UNITS.get(kind, "V") for kind in types]
    channels = [
        Channel(name, "gsr" if kind == "gsr" else kind_of(name, "eeg" if kind == "eeg" else "other"), unit)
        for name, kind, unit in zip(raw.ch_names, types, units, strict=True)
    ]
    stims = [at for at, kind in enumerate(types) if kind == "stim"]
    if edf_header.startswith(b"\xffBIOSEMI") and not stims and raw.ch_names[-1] in ("", "-0", "-1"):
        stims = [len(channels) - 1]  # a status channel that has lost its name, as in half of DEAP
    for at, channel in enumerate(channels):
        if at in stims or (edf_header and channel.name in ("", "-0", "-1")):
            channels[at] = Channel(channel.name, "other")

    def read(picks: Sequence[int], first: int, stop: int) -> NDArray[np.float64]:
        values: NDArray[np.float64] = raw.get_data(list(picks), first, stop, verbose="error")
        return values

    def events() -> list[Event]:
        low_byte = edf_header.startswith(b"\xffBIOSEMI")  # BioSemi keeps its own flags in the higher ones
        return _annotations(raw) + [event for at in stims for event in _triggers(raw, at, low_byte)]

    return Signal(tuple(channels), float(raw.info["sfreq"]), _stretches(raw), read, events)


def _edf_units(header: bytes) -> list[str]:
    """MNE turns µV and mV into volts, and keeps no other unit's name."""
    count = int(header[252:256])
    labels = [header[256 + 16 * at :][:16].strip() for at in range(count)]
    stated = [header[256 + 96 * count + 8 * at :][:8].decode("latin1").strip() for at in range(count)]
    kept = (unit for label, unit in zip(labels, stated, strict=True) if not label.endswith(b"DF Annotations"))
    return ["V" if spelt(unit) in ("uv", "mv") else unit for unit in kept]


def _annotations(raw: Any) -> list[Event]:
    notes = raw.annotations
    each = zip(notes.onset - raw.first_time, notes.duration, notes.description, strict=True)
    return [Event(float(onset), float(duration), str(name)) for onset, duration, name in each]


def _triggers(raw: Any, channel: int, low_byte: bool) -> list[Event]:
    codes = raw.get_data([channel], verbose="error")[0].round().astype(np.int64)
    codes = codes & 0xFF if low_byte else codes
    starts = trigger_onsets(codes)
    return [Event(float(at / raw.info["sfreq"]), 0.0, str(codes[at])) for at in starts]


def _stretches(raw: Any) -> tuple[Stretch, ...]:
    sfreq, first, stretches = raw.info["sfreq"], 0, []
    for gap in (event for event in _annotations(raw) if event.name.casefold() in GAP_ANNOTATIONS):
        stretches.append(Stretch(first, round(gap.onset * sfreq), first / sfreq))
        # EEGLAB's boundary lasts as long as the data that was cut out; only a skip leaves filler behind.
        filler = gap.duration if gap.name.casefold() == "bad_acq_skip" else 0
        first = max(first, round((gap.onset + filler) * sfreq))
    stretches.append(Stretch(first, raw.n_times, first / sfreq))
    return tuple(stretch for stretch in stretches if stretch.stop > stretch.first)
