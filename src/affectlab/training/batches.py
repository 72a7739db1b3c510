"""An epoch's batches: a pure function of the seed, the epoch and the rows, of which each worker takes a slice."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray

from affectlab.training.network import Batch
from affectlab.training.team import Team

Rows = NDArray[np.int64]
Read = Callable[[Rows], Mapping[str, NDArray[Any]]]

READERS = 4
SMALL_BYTES = 1 << 19  # of a batch that takes less time to read than to hand over between threads


@runtime_checkable
class ReadsAhead(Protocol):
    """A `Read` that is far quicker when it is told what is coming."""

    def in_order(self, each: Sequence[Rows]) -> Iterator[Mapping[str, NDArray[Any]]]: ...


@dataclass(frozen=True, eq=False)
class Feed:
    """All that the loop knows of a dataset."""

    read: Read
    labels: NDArray[Any]  # of every row
    train: Rows
    val: Rows
    augment: bool = False
    stimuli: Rows | None = None  # of every row, as numbers
    readouts: NDArray[np.float32] | None = None  # of every row, NaN where there is no label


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


def load(read: Read, each: Iterable[Rows], device: torch.device) -> Iterator[Batch]:
    """The batches in order. Large ones for a GPU are read ahead by several threads, and copied on another stream."""
    threads = READERS
    if isinstance(read, ReadsAhead):
        coming = read.in_order(each := list(each))
        read, threads = lambda rows: next(coming), 1
    waiting = iter(each)
    for rows in waiting:
        batch = {name: torch.from_numpy(array) for name, array in read(rows).items()}
        if device.type == "cuda" and sum(tensor.nbytes for tensor in batch.values()) > SMALL_BYTES:
            yield from _load_ahead(batch, read, waiting, device, threads)
        else:
            yield _moved(batch, device)


def _moved(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def _load_ahead(
    first: Batch, read: Read, waiting: Iterator[Rows], device: torch.device, threads: int
) -> Iterator[Batch]:
    copies, work = _copy_stream(device), torch.cuda.current_stream(device)

    def fetch(rows: Rows) -> tuple[Batch, torch.cuda.Event]:
        pinned = {name: _pinned(array) for name, array in read(rows).items()}
        return _moved(pinned, device), copies.record_event()

    with ThreadPoolExecutor(threads, initializer=_enter, initargs=(copies,)) as readers:
        ahead = deque(readers.submit(fetch, rows) for rows in islice(waiting, READERS))
        yield _moved(first, device)
        used: deque[torch.cuda.Event] = deque()
        while ahead:
            batch, copied = ahead.popleft().result()
            ahead.extend(readers.submit(fetch, rows) for rows in islice(waiting, 1))
            work.wait_event(copied)
            for tensor in batch.values():
                tensor.record_stream(work)
            yield batch
            used.append(work.record_event())
            if len(used) > 2:  # a host that ran far ahead of the GPU would fill it with batches
                used.popleft().synchronize()


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    """One for good, as torch keeps freed memory by stream. Its priority keeps it from being one that records."""
    return torch.cuda.Stream(device, priority=-1)


def _enter(stream: torch.cuda.Stream) -> None:
    torch.cuda.set_device(stream.device)
    torch.cuda.set_stream(stream)


def _pinned(array: NDArray[Any]) -> torch.Tensor:
    pinned = torch.empty_like(torch.from_numpy(array), pin_memory=True)
    np.copyto(pinned.numpy(), array)  # torch's own copy would start a team of threads for each reader
    return pinned
