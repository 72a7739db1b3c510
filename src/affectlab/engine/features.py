"""Feeding a network from the cache: decoded samples, or the outputs of its frozen trunks, which are computed once."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import torch

from affectlab.datasets.samples import Rows
from affectlab.engine import cache, networks
from affectlab.engine.decoding import File, decode_files, decoded_shelf, decoder_key, not_on, undecoded
from affectlab.engine.plan import Blueprint, Job, Step
from affectlab.engine.spreading import chunks
from affectlab.errors import RunError
from affectlab.hashing import digest
from affectlab.media import Clips, Decoder
from affectlab.places import Places
from affectlab.training.inference import Read, apply
from affectlab.training.network import Network, Trunk, is_frozen, trunks
from affectlab.training.team import Team, device_for
from affectlab.workload import Stage


def cacheable(network: Network, augment: bool) -> dict[str, Trunk]:
    """By fingerprint, the trunks whose outputs never change."""
    return {} if augment else {trunk.fingerprint: trunk for trunk in trunks(network) if is_frozen(trunk)}


def raw_inputs(job: Job, stage: Stage, network: Network) -> list[str]:
    """The inputs that the network has to be given as they were decoded."""

    def looked_up(name: str) -> bool:
        readers = [trunk for trunk in trunks(network) if trunk.reads == name]
        return bool(readers) and not stage.augment and all(map(is_frozen, readers))

    return [name for name in stage.inputs or job.decoders if not looked_up(name)]


def reader(job: Job, step: Step, network: Network, rows: Rows, team: Team) -> Read:
    """Reads any of `rows`. Whatever the cache lacks for them is first computed, each worker taking a share."""
    corpus, augment = step.corpus, step.blueprint.stage.augment
    shelves: dict[str, tuple[str, cache.Shelf]] = {}
    for name in raw_inputs(job, step.blueprint.stage, network):
        decoder = job.decoders[name]
        missing = undecoded(job.places, decoder, _files(step, name, rows))
        _share(team, missing, lambda files: _decode_again(job.places, decoder, files))  # noqa: B023 (runs at once)
        shelves[name] = name, decoded_shelf(job.places, decoder)
    for fingerprint, trunk in cacheable(network, augment).items():
        decoder = job.decoders[trunk.reads]
        missing = not_on(_shelf(job.places, decoder, trunk), _files(step, trunk.reads, rows))
        _share(team, missing, lambda files: _encode(job.places, decoder, trunk, files, team.device))  # noqa: B023
        shelves[fingerprint] = trunk.reads, _shelf(job.places, decoder, trunk)

    recordings, windows = corpus.samples.recording.tolist(), corpus.samples.window.tolist()
    columns = {
        column: shelf.reader([corpus.files[name][recording].key for recording in recordings], windows)
        for column, (name, shelf) in shelves.items()
    }
    return lambda batch: {column: read(batch) for column, read in columns.items()}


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
    _encode(job.places, job.decoders[trunk.reads], trunk, files, device_for(job.device))


def _files(step: Step, name: str, rows: Rows) -> list[File]:
    return [step.corpus.files[name][index] for index in np.unique(step.corpus.samples.recording[rows]).tolist()]


def _share(team: Team, missing: list[File], compute: Callable[[Sequence[File]], None]) -> None:
    for part in chunks(team.agree(missing))[team.rank :: team.size]:
        compute(part)
    team.gather("done")


def _shelf(places: Places, decoder: Decoder, trunk: Trunk) -> cache.Shelf:
    folder = cache.area(places, "features") / digest(decoder_key(decoder), trunk.fingerprint)
    return cache.shelf(folder, f"{trunk.title} {trunk.fingerprint[:8]} on {decoder!r}")


def _decode_again(places: Places, decoder: Decoder, files: Sequence[File]) -> None:
    """For a trial with its own preprocessing, or a cache that has lost a shard."""
    reasons = decode_files(places, decoder, files)
    if failed := next((file for file in files if file.key in reasons), None):
        raise RunError(
            f"{failed.source} could be read when the run began, but now {reasons[failed.key]}. Run it again."
        )


def _encode(places: Places, decoder: Decoder, trunk: Trunk, files: Sequence[File], device: torch.device) -> None:
    _decode_again(places, decoder, undecoded(places, decoder, files))
    decoded = decoded_shelf(places, decoder)
    entries = list(decoded.find([file.key for file in files]).values())
    windows = [entry.windows or (0,) for entry in entries]
    keys = [file.key for file, its in zip(files, windows, strict=True) for _ in its]
    read = decoded.reader(keys, chain.from_iterable(windows))
    outputs = apply(trunk.to(device), lambda rows: {trunk.reads: read(rows)}, np.arange(len(keys)), device)
    each = zip(files, entries, np.split(outputs, np.cumsum([len(its) for its in windows])[:-1]), strict=True)
    _shelf(places, decoder, trunk).add(
        (file.key, Clips(its, entry.content, entry.windows)) for file, entry, its in each
    )
