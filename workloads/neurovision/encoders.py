"""A face as a sequence of tokens, and a second of signals as one vector."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.training.backbones import ImageTrunk
from affectlab.training.network import Batch, Parts
from affectlab.training.standardising import Standardise

from .config import BackboneSettings, FaceSettings, SignalSettings


def face_trunk(settings: BackboneSettings, parts: Parts) -> ImageTrunk:
    return parts.backbones.image(
        settings.backbone,
        settings.image_size,
        pretrained=settings.pretrained,
        frozen=settings.freeze,
        regions=True,
        reads=settings.reads,
    )


class Attention(nn.Module):
    """The heads have a size of their own, since the paper's 12 do not divide its width of 512."""

    def __init__(self, width: int, heads: int, head_size: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, heads * head_size)
        self.key_and_value = nn.Linear(width, 2 * heads * head_size)
        self.output = nn.Linear(heads * head_size, width)

    def forward(self, asking: Tensor, tokens: Tensor) -> Tensor:
        # (batch, queries, width) and (batch, tokens, width) -> (batch, queries, width)
        attended: Tensor = self.output(
            F.scaled_dot_product_attention(*self._heads(asking, tokens)).transpose(1, 2).flatten(2)
        )
        return attended

    def weights(self, asking: Tensor, tokens: Tensor) -> Tensor:
        """(batch, queries, tokens): the mean over the heads, which the fused kernel never holds."""
        query, key, _ = self._heads(asking, tokens)
        return (query @ key.mT / query.shape[3] ** 0.5).softmax(3).mean(1)  # type: ignore[no-any-return]

    def _heads(self, asking: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        projected = self.query(asking), *self.key_and_value(tokens).chunk(2, dim=2)
        query, key, value = (one.unflatten(2, (self.heads, -1)).transpose(1, 2) for one in projected)
        return query, key, value


class Block(nn.Module):
    def __init__(self, settings: FaceSettings, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, settings.heads, settings.head_size)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, settings.mlp), nn.GELU(), nn.Linear(settings.mlp, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        tokens = tokens + self.dropout(self.attention(normal, normal))
        return tokens + self.dropout(self.mlp(tokens))  # type: ignore[no-any-return]


class FaceEncoder(nn.Module):
    """The backbone's last feature map and a class token, through the transformer."""

    def __init__(self, settings: FaceSettings, parts: Parts, width: int, dropout: float) -> None:
        super().__init__()
        self.trunk = face_trunk(settings, parts)
        self.project = nn.Linear(self.trunk.width, width)
        self.summary, self.positions = (
            nn.Parameter(nn.init.trunc_normal_(torch.empty(count, width), std=0.02))
            for count in (1, 1 + self.trunk.shape[0])
        )
        blocks = (Block(settings, width, dropout) for _ in range(settings.layers))
        self.transformer = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, batch: Batch, added: Tensor | float = 0.0) -> Tensor:
        """(batch, 1 + regions, width), the class token first. `added` joins every region on its way in."""
        regions = self.project(self.trunk(batch)) + added
        tokens: Tensor = self.transformer(
            torch.cat([self.summary.expand(len(regions), -1, -1), regions], dim=1) + self.positions
        )
        return tokens


class SignalVector(nn.Module):
    """Every channel's numbers, standardised and side by side: (batch, width)."""

    def __init__(self, settings: SignalSettings) -> None:
        super().__init__()
        self.standardise = nn.ModuleList(Standardise(name, *shape) for name, shape in settings.shapes.items())
        self.width = sum(channels * numbers for channels, numbers in settings.shapes.values())

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([standardise(batch).flatten(1) for standardise in self.standardise], dim=1)


def signal_encoder(settings: SignalSettings, width: int) -> nn.Sequential:
    """The EEG-MLP of Table 3."""
    vector = SignalVector(settings)
    return nn.Sequential(
        vector, nn.Linear(vector.width, settings.hidden), nn.ReLU(), nn.Linear(settings.hidden, width), nn.ReLU()
    )
