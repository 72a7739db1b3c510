"""A step's forward and backward pass as a CUDA graph. At a batch of 32, launching kernels takes longer than they do."""

import pickle
import random
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from affectlab.training.network import Batch

MAX_SHAPES = 4  # steps come in two sizes, so more means inputs of changing length

Pass = Callable[..., Tensor]  # from batches of tensors alone, fills the parameters' gradients and returns the loss


class NeedsWorkersError(RuntimeError):
    """A pass that waits for other workers is not recorded."""


@dataclass(frozen=True, eq=False)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Batch]
    loss: Tensor
    gradients: list[Tensor | None]


class Replayer:
    """Runs a pass as it is the first time that it meets a shape, records it the second, and from then on replays it."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self.parameters = parameters
        self.recordings: dict[Hashable, _Recording] = {}
        self._met: set[Hashable] = set()
        self._refused = False
        self._stream = torch.cuda.Stream()

    def __call__(self, run: Pass, *inputs: Batch) -> Tensor:
        """`inputs` may be on the host. The loss and the gradients last until the next call."""
        shape = tuple((name, tensor.shape, tensor.dtype) for batch in inputs for name, tensor in batch.items())
        if not self._refused and shape in self._met and shape not in self.recordings:
            self._record(run, inputs, shape)
        if self._refused or shape not in self._met:
            self.recordings.clear()  # their memory and this pass's might not fit together
            self._met.add(shape)
            self._refused |= len(self._met) > MAX_SHAPES
            return run(*map(_on_gpu, inputs))
        recording = self.recordings[shape]
        for fixed, batch in zip(recording.inputs, inputs, strict=True):
            for name, tensor in batch.items():
                fixed[name].copy_(tensor, non_blocking=True)
        recording.graph.replay()
        for parameter, gradient in zip(self.parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.loss

    def _record(self, run: Pass, inputs: Sequence[Batch], shape: Hashable) -> None:
        graph, fixed = torch.cuda.CUDAGraph(), [_on_gpu(batch, copy=True) for batch in inputs]
        pool = next((other.graph.pool() for other in self.recordings.values()), None)
        try:
            # Only this thread is held to the rules of recording: the readers go on copying batches.
            with _quietly(), torch.cuda.graph(graph, pool, self._stream, "thread_local"), _without_the_host():
                loss = run(*map(dict, fixed))  # a frozen trunk adds its outputs to its batch
        except RuntimeError as error:
            self._refused = True
            if not isinstance(error, NeedsWorkersError):
                reason = str(error).partition("\n")[0]
                warnings.warn(f"Steps cannot be replayed, so training will be slower: {reason}", stacklevel=1)
        else:
            self.recordings[shape] = _Recording(graph, fixed, loss, [one.grad for one in self.parameters])


def _on_gpu(batch: Batch, copy: bool = False) -> Batch:
    return {name: tensor.to("cuda", non_blocking=True, copy=copy) for name, tensor in batch.items()}


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode|The CUDA Graph is empty")
        yield


@contextmanager
def _without_the_host() -> Iterator[None]:
    """Raises where a pass reads a tensor's value or draws on the CPU, since a replay would repeat the same answer."""
    mode, before = torch.cuda.get_sync_debug_mode(), _random_states()
    torch.cuda.set_sync_debug_mode("error")  # before CUDA itself objects, which would leave its generator unusable
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)
    if _random_states() != before:
        raise RuntimeError("the model draws random numbers on the CPU")


def _random_states() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))
