"""Feeding a network: decoded samples, or the outputs of its frozen trunks, which are computed once."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from affectlab.datasets.samples import Rows
from affectlab.engine import cache, networks
from affectlab.engine.decoding import (
    File,
    decode_files,
    decoded_shelf,
    decoder_key,
    entries_of,
    no_longer_readable,
    not_on,
    undecoded,
    unindexed,
)
from affectlab.engine.placement import nodes
from affectlab.engine.plan import Blueprint, Job, Step
from affectlab.engine.spreading import chunks
from affectlab.engine.streaming import Columns, Stream
from affectlab.hashing import digest
from affectlab.media import Clips, Decoder
from affectlab.places import Places
from affectlab.training.inference import Read, apply
from affectlab.training.network import Network, Trunk, is_frozen, trunks
from affectlab.training.team import Team, device_for
from affectlab.workload import SECONDS, Stage


def cacheable(network: Network, augment: bool) -> dict[str, Trunk]:
    """By fingerprint, the trunks whose outputs never change."""
    return {} if augment else {trunk.fingerprint: trunk for trunk in trunks(network) if is_frozen(trunk)}


def raw_inputs(job: Job, stage: Stage, network: Network) -> list[str]:
    """The inputs that the network has to be given as they were decoded."""

    def looked_up(name: str) -> bool:
        readers = [trunk for trunk in trunks(network) if trunk.reads == name]
        return bool(readers) and not stage.augment and all(map(is_frozen, readers))

    return [name for name in stage.inputs or job.decoders if name != SECONDS and not looked_up(name)]


def reader(job: Job, step: Step, network: Network, rows: Rows, team: Team) -> Read:
    """Reads any of `rows`. Whatever the cache lacks for them is first computed, each worker taking a share."""
    corpus, raw = step.corpus, raw_inputs(job, step.blueprint.stage, network)
    streamed = {name: job.decoders[name] for name in raw if name in job.streamed}
    shelves: dict[str, tuple[str, cache.Shelf]] = {}
    for name in (name for name in raw if name not in streamed):
        missing = undecoded(job.places, job.decoders[name], _files(step, name, rows))
        _share(team, missing, partial(_decode_again, job.places, job.decoders[name]))
        shelves[name] = name, decoded_shelf(job.places, job.decoders[name])
    for fingerprint, trunk in cacheable(network, step.blueprint.stage.augment).items():
        shelf = _shelf(job.places, job.decoders[trunk.reads], trunk)
        _share(team, not_on(shelf, _files(step, trunk.reads, rows)), partial(_encode, job, trunk, team.device))
        shelves[fingerprint] = trunk.reads, shelf

    recordings, windows = corpus.samples.recording.tolist(), corpus.samples.window.tolist()
    columns = {
        column: shelf.reader([corpus.files[name][recording].key for recording in recordings], windows)
        for column, (name, shelf) in shelves.items()
    }
    if SECONDS in step.blueprint.stage.inputs:
        columns[SECONDS] = np.array([one.seconds for one in corpus.decoded], np.float32)[recordings].take
    if not streamed:
        return partial(Columns, columns)
    sources = {name: [corpus.files[name][recording].source for recording in recordings] for name in streamed}
    return Stream(columns, streamed, sources, windows, torch.get_num_threads(), job.device == "cuda")


def survey(job: Job) -> list[tuple[Blueprint, str, list[File]]]:
    """For each frozen trunk that exists before the job trains anything: a stage that has it, and the files it lacks."""
    wanted: dict[str, tuple[Blueprint, str, dict[str, File]]] = {}
    for step in job.steps:
        blueprint = step.blueprint
        trained = networks.stored_result(job.places, blueprint) is not None
        if trained or not all(networks.stored_result(job.places, one) for one in blueprint.upstream.values()):
            continue
        rows = np.concatenate([step.rows.train, step.rows.val, step.rows.test if job.bundle else step.rows.test[:0]])
        for fingerprint, trunk in cacheable(networks.untrained(job.places, blueprint), blueprint.stage.augment).items():
            missing = not_on(_shelf(job.places, job.decoders[trunk.reads], trunk), _files(step, trunk.reads, rows))
            wanted.setdefault(fingerprint, (blueprint, fingerprint, {}))[2].update({file.key: file for file in missing})
    return [(blueprint, trunk, list(files.values())) for blueprint, trunk, files in wanted.values() if files]


def encode_files(job: Job, blueprint: Blueprint, fingerprint: str, files: Sequence[File]) -> None:
    """One chunk of what `survey` found."""
    trunk = cacheable(networks.untrained(job.places, blueprint), augment=False)[fingerprint]
    _encode(job, trunk, device_for(job.device), files)


def _files(step: Step, name: str, rows: Rows) -> list[File]:
    return [step.corpus.files[name][index] for index in np.unique(step.corpus.samples.recording[rows]).tolist()]


def _share(team: Team, missing: list[File], compute: Callable[[Sequence[File]], None]) -> None:
    for part in chunks(team.agree(missing))[team.rank :: team.size]:
        compute(part)
    team.gather("done")


def _shelf(places: Places, decoder: Decoder, trunk: Trunk) -> cache.Shelf:
    folder = cache.area(places, "features") / digest(decoder_key(decoder), trunk.fingerprint)
    return cache.shelf(folder, f"{trunk.title} {trunk.fingerprint[:8]} on {decoder!r}")


def _decode_again(places: Places, decoder: Decoder, files: Sequence[File], keep: bool = True) -> None:
    """For a trial with its own preprocessing, or a cache that has lost a shard."""
    reasons = decode_files(places, decoder, files, keep)
    if failed := next((file for file in files if file.key in reasons), None):
        raise no_longer_readable(failed.source, reasons[failed.key].reason)


def _encode(job: Job, trunk: Trunk, device: torch.device, files: Sequence[File]) -> None:
    name, places, decoder = trunk.reads, job.places, job.decoders[trunk.reads]
    streamed, missing = name in job.streamed, undecoded(places, decoder, files)
    _decode_again(places, decoder, unindexed(places, decoder, missing) if streamed else missing, keep=not streamed)
    entries = entries_of(places, decoder, files)
    rows = [(file, window) for file in files for window in entries[file.key].windows or (0,)]
    windows = [window for _, window in rows]
    read: Read
    if streamed:  # a CPU decodes for itself, and a GPU would mostly wait
        on_gpu = job.device == "cuda"
        cpus = max(int(cpus / gpus) for cpus, gpus in nodes() if gpus) if on_gpu else 0
        read = Stream({}, {name: decoder}, {name: [file.source for file, _ in rows]}, windows, cpus, on_gpu)
    else:
        read = partial(Columns, {name: decoded_shelf(places, decoder).reader([file.key for file, _ in rows], windows)})
    outputs = apply(trunk.to(device), read, np.arange(len(rows)), device)
    ends = np.cumsum([len(entries[file.key].windows) or 1 for file in files])
    _shelf(places, decoder, trunk).add(
        (file.key, Clips(its, entries[file.key].content, entries[file.key].windows))
        for file, its in zip(files, np.split(outputs, ends[:-1]), strict=True)
    )
