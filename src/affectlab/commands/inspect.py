import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from affectlab.config import keys
from affectlab.config.schema import Config, DataConfig
from affectlab.datasets import tables
from affectlab.datasets.inputs import settings_from, signal_decoder
from affectlab.datasets.labels import Labelled, label
from affectlab.datasets.reading import read_dataset
from affectlab.datasets.recordings import Dataset, Recording, Skipped, Source
from affectlab.datasets.screening import Decoded, check_unreadable, screen, without_copies
from affectlab.datasets.splits import LeakError, split
from affectlab.engine.decoding import decode_recording
from affectlab.engine.spreading import chunks
from affectlab.errors import InputError, UnreadableError, some
from affectlab.media import SIGNALS, Decoder
from affectlab.media.image import ImageDecoder
from affectlab.media.signals.files import open_signal, reading
from affectlab.progress import bar
from affectlab.storage import Location

IMAGE_SIZE, RATE = 16, 8  # neither decides whether a file can be read


def inspect(path: str | os.PathLike[str], *overrides: keys.Overrides) -> dict[str, Any]:
    """Reads a dataset as training would, and opens every file. What would stop a run is listed under `warnings`.

    Given one EEG, GSR or PPG file, it describes that file's channels, rate and events.
    """
    whole = keys.build(Config, keys.flatten(Config, keys.parse_overrides([{"data.path": path}, *overrides])))
    try:
        dataset = read_dataset(whole.data)
    except InputError:
        if described := _signal_file(Location.of(path), whole.data):
            return described
        raise
    found = settings_from(dataset, whole.data, ("image", *SIGNALS))
    config = keys.updated(whole, found).data
    decoders: dict[str, Decoder] = {
        name: signal_decoder(name, config, RATE) if name in SIGNALS else ImageDecoder(IMAGE_SIZE)
        for name in config.inputs
    }
    if not decoders:
        raise InputError(
            f"{dataset.name} has {some(dataset.inputs) or 'no inputs'}; only images and signals can be read."
        )
    labelled = label(dataset, config) if "label" in dataset.columns or config.target != ("label",) else None
    dataset = labelled.dataset if labelled else dataset
    outcomes = _open_all(dataset, decoders)
    unreadable = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    report: dict[str, Any] = {
        "path": dataset.name,
        "format": dataset.format,
        "inputs": dataset.inputs,
        "settings": {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in found.items()
            if key != "data.inputs"
        },
        "recordings": len(outcomes) - len(unreadable),
        "samples": sum(len(outcome.windows) for outcome in outcomes if isinstance(outcome, Decoded)),
        "task": labelled and labelled.target.task,
        "classes": {},
        "groups": 0,
        "protocol": None,
        "folds": [],
        "skipped": [skipped.to_json() for skipped in unreadable + dataset.excluded],
        "warnings": list(dataset.warnings),
    }
    try:
        check_unreadable(dataset.name, unreadable, len(outcomes), config.max_unreadable)
    except InputError as error:
        report["warnings"].append(str(error).replace("`affectlab inspect` lists them. ", ""))
    if not labelled:
        report["warnings"].append("It has no labels, so it can be predicted but not trained on. Is data.target set?")
    elif report["recordings"]:
        _describe_labels_and_split(report, labelled, outcomes, config)
    return report


def _signal_file(file: Location, config: DataConfig) -> dict[str, Any] | None:
    if not file.is_file():
        return None
    try:
        signal = open_signal(Source(file))
    except UnreadableError as error:
        if file.suffix in tables.SUFFIXES:  # more likely a manifest, which has its own message
            return None
        raise InputError(f"{file} is neither a dataset nor a signal: {error}.") from error
    if file.suffix in tables.SUFFIXES and not (signal.sfreq or config.sfreq):
        return None
    sfreq = signal.sfreq or config.sfreq
    with reading():
        events = Counter(event.name for event in signal.events()) if signal.sfreq else {}
    return {
        "path": str(file),
        "format": "signal",
        "sfreq": sfreq,
        "seconds": sfreq and signal.seconds(sfreq),
        "gaps": len(signal.stretches) - 1,
        "channels": [asdict(channel) for channel in signal.channels],
        "events": dict(events),
    }


def _open_all(dataset: Dataset, decoders: dict[str, Decoder]) -> list[Decoded | Skipped]:
    def outcome(recording: Recording) -> Decoded | Skipped:
        return decode_recording(decoders, recording)[0]

    outcomes: list[Decoded | Skipped] = []
    # Rows that share a file are read in order, so that it is opened once.
    files = {source.location for one in dataset.recordings for source in one.sources.values()}
    pool = ThreadPoolExecutor(
        os.cpu_count() if list(decoders) == ["image"] and 2 * len(files) > len(dataset.recordings) else 1
    )
    try:
        with bar("Reading", len(dataset.recordings)) as show:
            for part in pool.map(lambda part: list(map(outcome, part)), chunks(dataset.recordings)):
                outcomes += part
                show(len(outcomes), "")
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def _describe_labels_and_split(
    report: dict[str, Any], labelled: Labelled, outcomes: list[Decoded | Skipped], config: DataConfig
) -> None:
    personal = not set(config.inputs).isdisjoint(SIGNALS)
    readable, screened = screen(labelled, outcomes, labelled.dataset.implied_stimulus("image") if personal else None)
    samples = screened.samples
    report |= {"classes": samples.class_counts(samples.rows), "groups": len(set(samples.groups) - {""})}
    if not samples.target.classifies:
        columns = zip(samples.target.names, samples.labels.T, strict=True)
        report["targets"] = {name: {"min": one.min(), "mean": one.mean(), "max": one.max()} for name, one in columns}
    try:
        readable.check_learnable()
        drawn = split(samples, readable.dataset, config, personal)
        cleaned = [without_copies(fold, screened, ["image"]) for fold in drawn.folds]
    except LeakError:
        raise
    except InputError as error:
        report["warnings"].append(str(error))
        return
    report |= {"protocol": drawn.protocol, "folds": [fold.counts for fold, _ in cleaned]}
    report["skipped"] += [one.to_json() for one in dict.fromkeys(one for _, copies in cleaned for one in copies)]
