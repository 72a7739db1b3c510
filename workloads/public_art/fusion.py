"""Joining the modalities' tokens into one state for each moment (Eq. 15-18)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .config import PublicArtModel

Tokens = list[Tensor]  # for each modality, (batch, its steps, width)


def positions(tokens: Tensor, frames: int) -> Tensor:
    """(steps, width) sinusoids of each token's time in frames, so that streams of any length share one clock."""
    steps, width = tokens.shape[1:]
    times = (torch.arange(steps, device=tokens.device) + 0.5) * frames / steps
    angles = times[:, None] * 10_000 ** -(torch.arange(0, width, 2, device=tokens.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


def stretched(tokens: Tensor, steps: int) -> Tensor:
    """(batch, any steps, width) -> (batch, steps, width), by linear interpolation."""
    if tokens.shape[1] in (1, steps):
        return tokens.expand(-1, steps, -1)
    return F.interpolate(tokens.mT, steps, mode="linear").mT


class CrossModalTransformer(nn.Module):
    """Each token asks only the other modalities' tokens. A learned weight for each modality then mixes them."""

    def __init__(self, modalities: int, model: PublicArtModel) -> None:
        super().__init__()
        self.kinds = nn.Parameter(nn.init.trunc_normal_(torch.empty(modalities, model.width), std=0.02))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                model.width, model.heads, model.feed_forward, model.dropout, batch_first=True, norm_first=True
            )
            for _ in range(model.layers)
        )
        self.norm = nn.LayerNorm(model.width)
        self.weigh = nn.Linear(model.width, 1, bias=False)
        nn.init.zeros_(self.weigh.weight)  # all start equal, so a weight that differs was learned

    def forward(self, tokens: Tokens, steps: int) -> tuple[Tensor, Tensor]:
        """(batch, steps, width), and (batch, steps, modalities) weights that sum to 1."""
        sequence = torch.cat([its + kind for its, kind in zip(tokens, self.kinds, strict=True)], dim=1)
        own = torch.block_diag(*(its.new_ones(its.shape[1], its.shape[1]) for its in tokens)).bool()
        for layer in self.layers:
            sequence = layer(sequence, own)
        parts = self.norm(sequence).split([its.shape[1] for its in tokens], dim=1)
        each = torch.stack([stretched(part, steps) for part in parts], dim=2)
        weights = self.weigh(each).softmax(2)
        return (weights * each).sum(2), weights[..., 0]


class Concatenation(nn.Module):
    def __init__(self, modalities: int, model: PublicArtModel) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(modalities * model.width, model.width), nn.ReLU(), nn.LayerNorm(model.width))

    def forward(self, tokens: Tokens, steps: int) -> tuple[Tensor, None]:
        return self.mix(torch.cat([stretched(its, steps) for its in tokens], dim=2)), None
