"""The picture's side: VGG16 with channel and spatial attention at three depths (Eq. 3 to 6)."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.errors import InputError
from affectlab.training.backbones import ImageTrunk
from affectlab.training.network import Batch, Parts, Trunk, is_frozen

from .config import Settings

TAPS = 3  # conv3_3, conv4_3 and conv5_3, or the last three stages of another backbone
REDUCTION = 16
FC_GRID = 7  # what FC-1 was trained on, and the most that is cached of a frozen tap

Gate = Callable[[int, Tensor], Tensor]  # a tap's number and its maps -> the maps that go on


class FrameTrunk(Trunk):
    """uint8 (batch, frames, size, size, 3), or a still -> (batch, frames, all that `layers` gives, flattened)."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, size: int, pretrained: bool, reads: str) -> None:
        flat = ImageTrunk(name, size, pretrained)
        super().__init__(reads, f"{flat.title}, tapped")
        self.register_buffer("mean", flat.mean)
        self.register_buffer("std", flat.std)
        self.body: Any = flat.model
        self.fc1 = self.fc2 = None
        if name.startswith("vgg"):
            self.body = flat.model.features
            self.fc1, self.fc2 = _linear(flat.model.pre_logits.fc1), _linear(flat.model.pre_logits.fc2)
        elif hasattr(self.body, "prune_intermediate_layers"):
            self.body.prune_intermediate_layers(TAPS, prune_norm=True, prune_head=True)
        else:
            raise InputError(f"model.backbone: timm cannot tap the stages of {name}. Choose a VGG, ResNet or ViT.")
        with torch.no_grad():
            self.shapes = [one.shape[1:] for one in self.eval()._cached(torch.zeros(1, 1, size, size, 3))]
        self.train()

    def encode(self, samples: Tensor) -> Tensor:
        frames = torch.cat([one.flatten(1) for one in self._cached(samples)], dim=1)
        return frames.view(len(samples), -1, frames.shape[1])

    def unpacked(self, encoded: Tensor) -> list[Tensor]:
        parts = encoded.flatten(0, 1).split([math.prod(shape) for shape in self.shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def layers(self, samples: Tensor, gate: Gate) -> list[Tensor]:
        """For each frame of the batch: the taps' maps, FC-1's output, and what FC-2 makes of that alone."""
        maps = (samples.flatten(0, -4).permute(0, 3, 1, 2).float() - self.mean) / self.std
        if not (self.fc1 and self.fc2):
            taps = self.body.forward_intermediates(maps, indices=TAPS, intermediates_only=True)
            taps = [gate(at, tap) for at, tap in enumerate(taps)]
            return [*taps, *[taps[-1].mean((2, 3))] * 2]
        pools = [layer for layer in self.body if isinstance(layer, nn.MaxPool2d)][-TAPS:]
        taps = []
        for layer in self.body:
            if layer in pools:
                taps.append(maps := gate(len(taps), maps))
            maps = layer(maps)
        overall = self.fc1(F.adaptive_avg_pool2d(maps, FC_GRID).flatten(1)).relu()
        return [*taps, overall, self.fc2(overall)]

    def _cached(self, samples: Tensor) -> list[Tensor]:
        *taps, overall, onward = self.layers(samples, lambda at, maps: maps)
        return [*(F.adaptive_avg_pool2d(tap, min(tap.shape[-1], FC_GRID)) for tap in taps), overall, onward]


def _linear(convolution: nn.Conv2d) -> nn.Linear:
    """timm keeps VGG's fully connected layers as convolutions, which are slower."""
    weight = convolution.weight.detach().flatten(1)
    linear = nn.Linear(weight.shape[1], len(weight), device="meta")
    linear.load_state_dict({"weight": weight, "bias": convolution.bias}, assign=True)
    return linear


class ChannelAttention(nn.Module):
    """Squeeze and excitation that begins as the identity, so that pretrained activations survive (Eq. 3)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, max(channels // REDUCTION, 1))
        self.excite = _zeroed(nn.Linear(self.squeeze.out_features, channels))

    def forward(self, maps: Tensor) -> Tensor:
        gate: Tensor = 2 * self.excite(self.squeeze(maps.mean((2, 3))).relu()).sigmoid()
        return maps * gate[:, :, None, None]


class SpatialAttention(nn.Module):
    """Weighs each place by its compatibility with the whole frame (Eq. 4 to 6).

    In the paper's `dot`, the whole frame adds the same to every place, and the softmax takes it away again.
    """

    def __init__(self, channels: int, overall: int, literal: bool) -> None:
        super().__init__()
        self.literal = literal
        self.project, self.compatibility = nn.Linear(overall, channels), nn.Linear(channels, 1, bias=False)

    def forward(self, places: Tensor, overall: Tensor) -> Tensor:
        # places: (frames, places, channels); overall: (frames, width) -> (frames, places)
        if self.literal:
            joined = places + self.project(overall)[:, None]
        else:  # VGG's activations reach the hundreds, where tanh is flat
            joined = (_unit(places) + self.project(_unit(overall))[:, None]).tanh()
        weights: Tensor = self.compatibility(joined)[..., 0].softmax(1)
        return weights


class PictureEncoder(nn.Module):
    def __init__(self, settings: Settings, parts: Parts) -> None:
        super().__init__()
        model, pretrained = settings.model, settings.model.pretrained and parts.backbones.download
        arguments = model.backbone, settings.image_size, pretrained, str(settings.picture)
        self.trunk = parts.backbones.trunk((FrameTrunk, *arguments), lambda: FrameTrunk(*arguments), model.freeze)
        *taps, overall, onward = (shape[0] for shape in self.trunk.shapes)
        attends, literal = model.spatial_attention != "mean", model.spatial_attention == "dot"
        self.gates = nn.ModuleList(ChannelAttention(one) if model.channel_attention else nn.Identity() for one in taps)
        self.attention = nn.ModuleList(SpatialAttention(one, overall, literal) for one in taps if attends)
        self.fc2_columns = _zeroed(nn.Linear(sum(taps), onward))  # FC-2 has these beside its pretrained ones
        self.project = nn.Sequential(nn.LayerNorm(onward), nn.Dropout(model.dropout), nn.Linear(onward, model.width))

    def forward(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """(batch, width), and for each tap where it looked: (batch, frames, places)."""
        if is_frozen(self.trunk):  # its layers are cached, so the gates act on the taps alone
            *taps, overall, onward = self.trunk.unpacked(given := self.trunk(batch))
            taps = [gate(tap) for gate, tap in zip(self.gates, taps, strict=True)]
        else:
            given = batch[self.trunk.reads]
            *taps, overall, onward = self.trunk.layers(given, lambda at, maps: self.gates[at](maps))
        places = [tap.flatten(2).mT for tap in taps]
        weights = [attend(its, overall) for attend, its in zip(self.attention, places, strict=False)]
        weights = weights or [torch.full_like(its[..., 0], 1 / its.shape[1]) for its in places]
        attended = [_unit((shares[:, None] @ its)[:, 0]) for shares, its in zip(weights, places, strict=True)]
        features = (onward + self.fc2_columns(torch.cat(attended, 1))).relu()
        clips = len(given), -1
        return self.project(features.unflatten(0, clips).mean(1)), [one.unflatten(0, clips) for one in weights]


def _unit(values: Tensor) -> Tensor:
    return F.layer_norm(values, values.shape[-1:])


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
