"""What a network's loss is made of. It is written for one batch, and comes out the same on any number of workers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed
from torch.nn import functional as F

from affectlab.training.batches import Feed, Slice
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

    def task(self, scores: Tensor) -> Tensor:
        """Cross-entropy with the class weights, or the squared error in standard units."""
        labels, shares = self._labels
        if self.network.target.classifies:
            return (F.cross_entropy(scores.float(), labels, reduction="none") * shares).sum()
        standard = (labels - self.network.label_mean) / self.network.label_scale
        return ((scores.float() - standard.float()).square().mean(1) * shares).sum()

    def mean(self, each_row: Tensor) -> Tensor:
        """(batch,) -> the mean over the whole step."""
        return (each_row.float() * self._shares(np.ones_like(self.class_weights))).sum()

    def whole_step(self, each_row: Tensor) -> Tensor:
        """(batch, ...) -> (step, ...): the rows of all workers, with gradients flowing back to each."""
        mine = self.team.tensor(self.part.positions[: self.part.real])
        placed = each_row.new_zeros(len(self.part.whole), *each_row.shape[1:]).index_copy(
            0, mine, each_row[: len(mine)]
        )
        return placed if self.team.size == 1 else _SumOverWorkers.apply(placed)

    def other_stimulus(self) -> Tensor:
        """(batch, step): whether a row of this worker and a row of the whole step show different things."""
        stimuli = np.arange(len(self.feed.labels)) if self.feed.stimuli is None else self.feed.stimuli
        return self.team.tensor(stimuli[self.part.rows, None] != stimuli[self.part.whole])

    @cached_property
    def _labels(self) -> tuple[Tensor, Tensor]:
        return self.team.tensor(self.feed.labels[self.part.rows]), self._shares(self.class_weights)

    def _shares(self, weights: NDArray[np.float32]) -> Tensor:
        # DDP averages over workers, so each weighs its rows against the whole step's and scales up by their number.
        shares = weights[self.part.rows] * self.team.size / weights[self.part.whole].sum()
        shares[self.part.real :] = 0
        return self.team.tensor(shares)


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        distributed.all_reduce(total := tensor.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _SumOverWorkers.forward(context, gradient)
