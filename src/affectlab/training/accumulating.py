"""A worker's part of a step in several passes, which hold one pass's activations and give the whole step's gradients.

Each pass is treated as one more worker. A loss that compares rows across the step cannot be summed over passes, so the
model's outputs are first computed without gradients, the loss is differentiated with respect to them, and each pass is
then run again to carry that back to the weights.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from affectlab.training.batches import Slice
from affectlab.training.network import Batch, Network, Outputs
from affectlab.training.objective import Objective, sum_over_workers

Forward = Callable[[], AbstractContextManager[None]]  # what a forward pass runs under
Scale = Callable[[Tensor], Tensor]


class _ComparesRowsError(Exception):
    """The loss has asked for the whole step."""


def _refuse(placed: Tensor) -> Tensor:
    raise _ComparesRowsError


@dataclass(frozen=True, eq=False)
class _Pass(Objective):
    passes: int = 1
    complete: Callable[[Tensor], Tensor] = _refuse  # from this pass's rows, in their places, to the whole step's

    def whole_step(self, each_row: Tensor) -> Tensor:
        return self.complete(self._placed(each_row))

    def _shares(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        return super()._shares(weights) * self.passes


Passes = Sequence[tuple[Batch, _Pass]]


class Accumulator:
    def __init__(self, network: Network, passes: int) -> None:
        self.network, self.passes = network, passes
        self._compares_rows: bool | None = None  # known after one step

    def __call__(self, batch: Batch, objective: Objective, forward: Forward, scale: Scale) -> Tensor:
        """Adds this worker's gradients to the parameters', and returns its loss."""
        passes = list(self._cut(batch, objective))
        if self._compares_rows is None:
            rows, first = passes[0]
            with self._rehearsing(objective.team.device), forward():
                try:
                    self.network.loss(self.network(rows), first)
                    self._compares_rows = False
                except _ComparesRowsError:
                    self._compares_rows = True
        return (self._together if self._compares_rows else self._one_by_one)(passes, forward, scale)

    def _cut(self, batch: Batch, objective: Objective) -> Iterator[tuple[Batch, _Pass]]:
        part, team = objective.part, objective.team
        # As many on every worker, and each of the two rows that BatchNorm needs.
        count = max(min(self.passes, len(part.whole) // team.size // 2), 1)
        for its in np.array_split(np.arange(len(part.positions)), count):
            piece = Slice(part.whole, part.positions[its], int((its < part.real).sum()))
            rows = {name: tensor[its[0] : its[-1] + 1] for name, tensor in batch.items()}
            yield rows, _Pass(self.network, objective.feed, objective.class_weights, piece, team, passes=count)

    def _one_by_one(self, passes: Passes, forward: Forward, scale: Scale) -> Tensor:
        losses = []
        for rows, objective in passes:
            with forward():
                loss = self.network.loss(self.network(rows), objective) / len(passes)
            scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _together(self, passes: Passes, forward: Forward, scale: Scale) -> Tensor:
        with self._rehearsing(passes[0][1].team.device), forward():
            outputs: list[Outputs] = [self.network(rows) for rows, _ in passes]
        leaves = [
            {name: one.detach().requires_grad_(one.is_floating_point()) for name, one in its.items()} for its in outputs
        ]
        with _keeping_random_state(passes[0][1].team.device), forward():
            loss = self._joint_loss(leaves, [objective for _, objective in passes])
        scale(loss).backward()
        for (rows, _), its in zip(passes, leaves, strict=True):
            with forward():
                again: Outputs = self.network(rows)
            if used := [name for name in its if its[name].grad is not None and again[name].requires_grad]:
                torch.autograd.backward([again[name] for name in used], [its[name].grad for name in used])
        return loss.detach()

    def _joint_loss(self, outputs: Sequence[Outputs], objectives: Sequence[_Pass]) -> Tensor:
        """Each pass's loss is computed twice: to collect what it gives `whole_step`, and then with everyone's."""

        def given(its: Outputs, objective: _Pass) -> list[Tensor]:
            collected: list[Tensor] = []

            def collect(placed: Tensor) -> Tensor:
                collected.append(placed)
                return placed

            self.network.loss(its, replace(objective, complete=collect))
            return collected

        def loss(its: Outputs, objective: _Pass) -> Tensor:
            each = iter(wholes)
            return self.network.loss(its, replace(objective, complete=lambda placed: next(each)))

        wholes = [torch.stack(placed).sum(0) for placed in zip(*map(given, outputs, objectives), strict=True)]
        if objectives[0].team.size > 1:
            wholes = list(map(sum_over_workers, wholes))
        return torch.stack(list(map(loss, outputs, objectives))).mean()

    @contextmanager
    def _rehearsing(self, device: torch.device) -> Iterator[None]:
        """Leaves no trace: the real passes draw the same dropout, and BatchNorm counts their rows once."""
        before = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        with _keeping_random_state(device), torch.no_grad():
            yield
            for buffer, value in before:
                buffer.copy_(value)


def _keeping_random_state(device: torch.device) -> AbstractContextManager[None]:
    forked: AbstractContextManager[None] = torch.random.fork_rng([device] if device.type == "cuda" else [])
    return forked
