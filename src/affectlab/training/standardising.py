"""Normalisation and reduction that are fitted on training rows and travel with the weights."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from affectlab.training.batches import Feed, Rows
from affectlab.training.inference import apply
from affectlab.training.network import Batch, is_frozen

FITTED_ON = 2048  # rows, evenly spread
LIMIT = 20.0  # in units of the scale: an electrode that pops must not swamp its batch
OUTLIER = 4.0  # standard deviations, beyond which one row would make a component of its own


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


class Reduce(nn.Module):
    """Standardises the (batch, size) that `source` makes of a batch, and keeps its first principal components.

    `source` must learn nothing. `emphasis` (size,) weighs the standardised values. The components keep their relative
    sizes, and those past the rank of the training rows are zero. With no `dimensions`, every value is kept as it is.
    """

    centre: Tensor
    scale: Tensor
    emphasis: Tensor
    components: Tensor  # (dimensions, size)
    variance_kept: Tensor

    def __init__(self, source: nn.Module, emphasis: Tensor, dimensions: int | None) -> None:
        super().__init__()
        self.source, self.width = source, dimensions or len(emphasis)
        self.register_buffer("centre", torch.zeros_like(emphasis))
        self.register_buffer("scale", torch.ones_like(emphasis))
        self.register_buffer("emphasis", emphasis / emphasis.square().mean().sqrt())
        self.register_buffer("components", torch.eye(dimensions or 0, len(emphasis)))
        self.register_buffer("variance_kept", torch.ones(()))

    def forward(self, batch: Batch) -> Tensor:
        values = self._standard(self.source(batch))
        return values @ self.components.T if len(self.components) else values

    def fit(self, values: Tensor) -> None:
        centre, spread = values.double().mean(0), values.double().std(0, correction=0)
        self.centre.copy_(centre)
        # A value that never changes in training says nothing, whatever it is later.
        self.scale.copy_(torch.where(spread > 1e-6 * (1 + centre.abs()), spread, torch.inf))
        if len(self.components):
            standard = self._standard(values.to(self.centre.device)).cpu().double()
            axes, variances = _principal_axes(standard - standard.mean(0))
            axes, kept = axes[: self.width], variances[: self.width].sum()
            self.components.zero_()[: len(axes)] = axes * (self.width / kept).sqrt()
            self.variance_kept.copy_((kept / variances.sum()).nan_to_num(1))

    def _standard(self, values: Tensor) -> Tensor:
        return ((values - self.centre) / self.scale).clamp(-OUTLIER, OUTLIER) * self.emphasis


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """(rank, size) and the variance along each, largest first. The smaller of the two Gram matrices gives them."""
    wide = centred.shape[1] > len(centred)
    squares, vectors = torch.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    real = squares > 1e-10 * squares.max()
    squares, vectors = squares[real].flip(0), vectors[:, real].flip(1).T
    axes = vectors @ centred / squares.sqrt()[:, None] if wide else vectors
    return axes * axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign(), squares / len(centred)


def fit_standardisers(network: nn.Module, feed: Feed) -> None:
    fitted = [one for one in network.modules() if isinstance(one, Standardise | Reduce) and not is_frozen(one)]
    if not fitted:
        return
    rows = feed.train[:: -(-len(feed.train) // FITTED_ON)]
    if modules := [one for one in fitted if isinstance(one, Standardise)]:
        _fit_scales(modules, feed, rows)
    for one in (one for one in fitted if isinstance(one, Reduce)):
        one.fit(torch.from_numpy(apply(one.source, feed.read, rows, one.centre.device)))


def _fit_scales(modules: list[Standardise], feed: Feed, rows: Rows) -> None:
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
