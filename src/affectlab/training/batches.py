"""An epoch's batches: a pure function of the seed, the epoch and the rows, of which each worker takes a slice."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from affectlab.training.network import Batch
from affectlab.training.team import Team

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Feed:
    """All that the loop knows of a dataset."""

    read: Callable[[Rows], Mapping[str, NDArray[Any]]]
    labels: NDArray[Any]  # of every row
    train: Rows
    val: Rows
    augment: bool = False
    stimuli: Rows | None = None  # of every row, as numbers


@dataclass(frozen=True, eq=False)
class Slice:
    """One worker's part of one step."""

    whole: Rows  # the step's rows, on all workers
    positions: Rows  # this worker's, in `whole`
    real: int  # how many of them count; the rest are padding

    @property
    def rows(self) -> Rows:
        return self.whole[self.positions]


def plan(rows: Rows, batch_size: int, seed: int, epoch: int, team: Team) -> list[Slice]:
    """Steps differ in size by at most one row, so no epoch ends on a stub, and every worker takes every step."""
    shuffled = np.random.default_rng([seed, epoch]).permutation(rows)
    slices = []
    for whole in np.array_split(shuffled, -(-len(rows) // batch_size)):
        mine = np.arange(team.rank, len(whole), team.size)
        padding = (team.rank + 1 + np.arange(max(2 - len(mine), 0))) % len(whole)  # BatchNorm needs two rows
        slices.append(Slice(whole, np.concatenate([mine, padding]), len(mine)))
    return slices


def load(
    read: Callable[[Rows], Mapping[str, NDArray[Any]]], each: Iterable[Rows], device: torch.device
) -> Iterator[Batch]:
    """On a GPU, the next batch is read into pinned memory while the current one is in use."""

    def tensors(rows: Rows) -> Batch:
        batch = {name: torch.from_numpy(array) for name, array in read(rows).items()}
        return {name: tensor.pin_memory() for name, tensor in batch.items()} if device.type == "cuda" else batch

    def on_device(batch: Batch) -> Batch:
        return {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}

    if device.type == "cpu":
        yield from map(tensors, each)
        return
    with ThreadPoolExecutor(1, initializer=torch.cuda.set_device, initargs=(device,)) as reader:
        ahead = None
        for rows in each:
            ahead, current = reader.submit(tensors, rows), ahead
            if current:
                yield on_device(current.result())
        if ahead:
            yield on_device(ahead.result())
