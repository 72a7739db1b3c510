"""Building a stage's network from its description."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch

from affectlab.imports import load
from affectlab.target import Target
from affectlab.training.backbones import Backbones
from affectlab.training.network import Network, Parts

if TYPE_CHECKING:
    from affectlab.workload import Stage


def assemble(stage: Stage, target: Target, upstream: Mapping[str, Network], backbones: Backbones, seed: int) -> Network:
    """The same arguments give the same first weights, and the caller's random state is left as it was."""
    build = load(stage.model)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network: Network = build(stage.settings, Parts(target, upstream, backbones))
    return network
