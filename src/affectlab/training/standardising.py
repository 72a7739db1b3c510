"""Normalisation that is fitted on training rows and travels with the weights."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from affectlab.training.batches import Feed
from affectlab.training.network import Batch, is_frozen

FITTED_ON = 2048  # rows, evenly spread
LIMIT = 20.0  # in units of the scale: an electrode that pops must not swamp its batch


class Standardise(nn.Module):
    """Takes one input of (batch, *shape) or (batch, time, *shape), by the median training row's mean and size."""

    centre: Tensor
    scale: Tensor

    def __init__(self, reads: str, *shape: int) -> None:
        super().__init__()
        self.reads = reads
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape))

    def forward(self, batch: Batch) -> Tensor:
        return ((batch[self.reads] - self.centre) / self.scale).clamp(-LIMIT, LIMIT)


def fit_standardisers(network: nn.Module, feed: Feed) -> None:
    modules = [module for module in network.modules() if isinstance(module, Standardise) and not is_frozen(module)]
    if not modules:
        return
    rows = feed.train[:: -(-len(feed.train) // FITTED_ON)]

    def mean_and_variance(module: Standardise, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        over_time = values.reshape(len(values), -1, *module.centre.shape)
        return over_time.mean(1), over_time.var(1)

    moments = [
        {one.reads: mean_and_variance(one, batch[one.reads]) for one in modules}
        for batch in map(feed.read, np.array_split(rows, -(-len(rows) // 64)))
    ]
    for module in modules:
        means, variances = (np.concatenate([part[module.reads][at] for part in moments]) for at in (0, 1))
        centre = np.median(means, axis=0)
        scale = np.median(np.sqrt(variances + (means - centre) ** 2), axis=0)
        module.centre.copy_(torch.from_numpy(centre))
        module.scale.copy_(torch.from_numpy(np.where(scale > 0, scale, 1)))
