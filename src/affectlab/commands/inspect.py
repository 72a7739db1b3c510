import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from affectlab.config import keys
from affectlab.config.schema import Config, DataConfig
from affectlab.datasets.labels import Labelled, label
from affectlab.datasets.reading import read_dataset
from affectlab.datasets.recordings import Dataset, Recording, Skipped
from affectlab.datasets.screening import Decoded, check_unreadable, screen, without_copies
from affectlab.datasets.splits import LeakError, split
from affectlab.engine.decoding import decode_recording
from affectlab.engine.spreading import chunks
from affectlab.errors import InputError, some
from affectlab.media import Decoder
from affectlab.media.image import ImageDecoder
from affectlab.progress import bar

DECODERS: dict[str, Decoder] = {"image": ImageDecoder(16)}  # the size does not decide whether a file can be read


def inspect(path: str | os.PathLike[str], *overrides: keys.Overrides) -> dict[str, Any]:
    """Reads a dataset as training would, and opens every file. What would stop a run is listed under `warnings`."""
    values = keys.flatten(Config, keys.parse_overrides([{"data.path": path}, *overrides]))
    config = keys.build(Config, values).data
    dataset = read_dataset(config)
    decoders = {name: decoder for name, decoder in DECODERS.items() if name in dataset.inputs}
    if not decoders:
        raise InputError(f"{dataset.name} has {some(dataset.inputs) or 'no inputs'}, and only images can be read yet.")
    labelled = label(dataset, config) if "label" in dataset.columns or config.target != ("label",) else None
    dataset = labelled.dataset if labelled else dataset
    outcomes = _open_all(dataset, decoders)
    unreadable = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    report: dict[str, Any] = {
        "path": dataset.name,
        "format": dataset.format,
        "inputs": dataset.inputs,
        "recordings": len(outcomes) - len(unreadable),
        "samples": sum(outcome.samples for outcome in outcomes if isinstance(outcome, Decoded)),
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


def _open_all(dataset: Dataset, decoders: dict[str, Decoder]) -> list[Decoded | Skipped]:
    def outcome(recording: Recording) -> Decoded | Skipped:
        return decode_recording(decoders, recording)[0]

    outcomes: list[Decoded | Skipped] = []
    pool = ThreadPoolExecutor(os.cpu_count())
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
    readable, screened = screen(labelled, outcomes)
    samples = screened.samples
    report |= {"classes": samples.class_counts(samples.rows), "groups": len(set(samples.groups) - {""})}
    if not samples.target.classifies:
        columns = zip(samples.target.names, samples.labels.T, strict=True)
        report["targets"] = {name: {"min": one.min(), "mean": one.mean(), "max": one.max()} for name, one in columns}
    try:
        readable.check_learnable()
        drawn = split(samples, readable.dataset, config)
        cleaned = [without_copies(fold, screened, list(DECODERS)) for fold in drawn.folds]
    except LeakError:
        raise
    except InputError as error:
        report["warnings"].append(str(error))
        return
    report |= {"protocol": drawn.protocol, "folds": [fold.counts for fold, _ in cleaned]}
    report["skipped"] += [one.to_json() for one in dict.fromkeys(one for _, copies in cleaned for one in copies)]
