"""What a network's loss is made of. It is written for one batch, and comes out the same on any number of workers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed
from torch.nn import functional as F

from affectlab.training.batches import Feed, Slice
from affectlab.training.replay import NeedsWorkersError
from affectlab.training.team import Team

if TYPE_CHECKING:
    from affectlab.training.network import Network


@dataclass(frozen=True, eq=False)
class Objective:
    network: Network
    feed: Feed
    class_weights: NDArray[np.float32]  # of every row
    part: Slice
    team: Team
    tensors: dict[str, Tensor] = field(default_factory=dict)  # `arrays` on the device, where a caller has put them

    def task(self, scores: Tensor) -> Tensor:
        """Cross-entropy with the class weights, or the squared error in standard units."""
        labels, shares = self._tensor("labels"), self._tensor("weighted shares")
        if self.network.target.classifies:
            return (F.cross_entropy(scores.float(), labels, reduction="none") * shares).sum()
        return ((scores.float() - self.targets()).square().mean(1) * shares).sum()

    def targets(self) -> Tensor:
        """(batch, outputs): each row's class as a one-hot vector, or its numbers in standard units."""
        labels, network = self._tensor("labels"), self.network
        if network.target.classifies:
            return (labels[:, None] == torch.arange(len(network.target.names), device=labels.device)).float()
        return ((labels - network.label_mean) / network.label_scale).float()

    def readouts(self, values: Tensor) -> Tensor:
        """The squared errors of those that have labels, in units of each one's range, summed over the readouts."""
        labels, (low, high) = self._tensor("readouts"), self.network.readout_range
        errors = (values.float() - labels.nan_to_num()) / (high - low) * labels.isfinite()
        return self.mean(errors.square().sum(1))

    def mean(self, each_row: Tensor) -> Tensor:
        """(batch,) -> the mean over the whole step."""
        return (each_row.float() * self._tensor("equal shares")).sum()

    def whole_step(self, each_row: Tensor) -> Tensor:
        """(batch, ...) -> (step, ...): the rows of all workers, with gradients flowing back to each."""
        placed = self._placed(each_row)
        return placed if self.team.size == 1 else sum_over_workers(placed)

    def other_stimulus(self) -> Tensor:
        """(batch, step): whether a row of this worker and a row of the whole step show different things."""
        return self._tensor("stimuli")[:, None] != self._tensor("step stimuli")

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that the loss knows of this step. A replayed step is given each anew, and sees nothing else change."""
        part = self.part
        stimuli = part.whole if self.feed.stimuli is None else self.feed.stimuli[part.whole]
        return {
            "labels": self.feed.labels[part.rows],
            "weighted shares": self._shares(self.class_weights[part.whole]),
            "equal shares": self._shares(np.ones(len(part.whole), np.float32)),
            "positions": part.positions[: part.real],
            "stimuli": stimuli[part.positions],
            "step stimuli": stimuli,
        } | ({} if self.feed.readouts is None else {"readouts": self.feed.readouts[part.rows]})

    def _placed(self, each_row: Tensor) -> Tensor:
        mine, count = self._tensor("positions"), len(self._tensor("step stimuli"))
        return each_row.new_zeros(count, *each_row.shape[1:]).index_copy(0, mine, each_row[: len(mine)])

    def _tensor(self, name: str) -> Tensor:
        if not self.tensors:
            self.tensors.update({key: self.team.tensor(array) for key, array in self.arrays().items()})
        return self.tensors[name]

    def _shares(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        # Gradients are averaged over workers, so each weighs its rows against the whole step's, times their number.
        shares: NDArray[np.float32] = weights[self.part.positions] * self.team.size / weights.sum()
        shares[self.part.real :] = 0
        return shares


def sum_over_workers(tensor: Tensor) -> Tensor:
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        raise NeedsWorkersError
    total: Tensor = _SumOverWorkers.apply(tensor)
    return total


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        distributed.all_reduce(total := tensor.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _SumOverWorkers.forward(context, gradient)
