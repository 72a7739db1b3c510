"""A linear model on standardised features, and EEGNet."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.training.network import Batch, Network, Outputs, Parts, replayable
from affectlab.training.standardising import Standardise

from .config import EEGNetSettings, LinearSettings

TEMPORAL_KERNEL, SEPARABLE_KERNEL = 64, 16  # half a second each, at 128 Hz and after the first pooling
POOLS = (4, 8)


@replayable
class Linear(Network):
    """Logistic regression or, for a number, linear regression."""

    def __init__(self, settings: LinearSettings, parts: Parts) -> None:
        super().__init__(parts.target)
        self.standardise = Standardise(settings.reads, *settings.shape)
        self.head = nn.Linear(math.prod(settings.shape), len(parts.target.names))
        nn.init.zeros_(self.head.weight)  # the problem is convex, so a random start would only add noise

    def forward(self, batch: Batch) -> Outputs:
        return {"scores": self.head(self.standardise(batch).flatten(1))}


@replayable
class EEGNet(Network):
    """Lawhern et al., 2018: temporal filters, a few spatial filters for each, and a separable convolution."""

    def __init__(self, settings: EEGNetSettings, parts: Parts) -> None:
        super().__init__(parts.target)
        filters, maps = settings.filters, settings.filters * settings.depth
        self.standardise = Standardise("eeg", settings.channels)
        self.temporal = nn.Sequential(_over_time(1, filters, TEMPORAL_KERNEL), nn.BatchNorm2d(filters))
        self.spatial = nn.Conv2d(filters, maps, (settings.channels, 1), groups=filters, bias=False)
        self.separable = nn.Sequential(
            *_pooled(maps, POOLS[0], settings.dropout),
            _over_time(maps, maps, SEPARABLE_KERNEL, groups=maps),
            nn.Conv2d(maps, maps, 1, bias=False),
            *_pooled(maps, POOLS[1], settings.dropout),
        )
        self.head = nn.Linear(maps * math.ceil(settings.times / math.prod(POOLS)), len(parts.target.names))

    def forward(self, batch: Batch) -> Outputs:
        filtered = self.temporal(self.standardise(batch).mT[:, None])  # (batch, filters, channels, times)
        sources = F.conv2d(filtered, _at_most(self.spatial.weight, 1), groups=self.spatial.groups)
        features = self.separable(sources).flatten(1)
        return {"scores": F.linear(features, _at_most(self.head.weight, 0.25), self.head.bias)}


def _over_time(inputs: int, outputs: int, length: int, groups: int = 1) -> nn.Module:
    padding = nn.ZeroPad2d(((length - 1) // 2, length // 2, 0, 0))
    return nn.Sequential(padding, nn.Conv2d(inputs, outputs, (1, length), groups=groups, bias=False))


def _pooled(maps: int, length: int, dropout: float) -> list[nn.Module]:
    return [nn.BatchNorm2d(maps), nn.ELU(), nn.AvgPool2d((1, length), ceil_mode=True), nn.Dropout(dropout)]


def _at_most(weight: Tensor, norm: float) -> Tensor:
    """The paper's max-norm constraint on each output's weights."""
    norms = weight.flatten(1).norm(dim=1).clamp_min(norm)
    scaled: Tensor = weight * (norm / norms).view(-1, *[1] * (weight.ndim - 1))
    return scaled
