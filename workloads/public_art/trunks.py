"""Video, depth or a still through a backbone, pooled over space but not over time."""

import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.training.backbones import ImageTrunk
from affectlab.training.network import Trunk

from . import resnet3d
from .config import Settings

FARTHEST = 8000  # millimetres, at which depth is black
FRAME_STEP = 4  # a 2D backbone sees every fourth frame
HARA_STEM = 7


class ClipTrunk(Trunk):
    """(batch, time, size, size, 3), or a depth map or still like it -> (batch, steps, width)."""

    mean: Tensor
    std: Tensor
    blur: Tensor

    def __init__(self, settings: Settings, download: bool) -> None:
        model, reads = settings.model, settings.pictures[0]
        flat = ImageTrunk(
            model.backbone,
            settings.image_size,
            model.pretrained and download and not model.checkpoint,
            model.visual == "3d",
        )
        super().__init__(reads, f"{flat.title}, {model.visual}{', denoised' if model.denoise else ''}")
        self.width, self.is_3d, self.denoise = flat.width, model.visual == "3d", model.denoise
        self.repeats = settings.frames if model.checkpoint else 1  # of a still
        self.title += f" x{self.repeats}" if reads == "image" else ""
        mean, std = flat.mean.flatten(), flat.std.flatten()
        if not self.is_3d:
            self.model: nn.Module = flat.model
        elif model.checkpoint:
            self.model = resnet3d.inflate(flat.model, model.stem or HARA_STEM, 3, model.keep_time)
            mean, std = 255 * torch.tensor(resnet3d.KINETICS_MEAN), 255 * torch.tensor(resnet3d.KINETICS_STD)
            if download:
                resnet3d.load_checkpoint(self.model, model.checkpoint[0])
        elif model.freeze or settings.pictures == ("image",):
            # Weights that are spread over time and never trained would only blur it.
            self.model = resnet3d.inflate(flat.model, 1, 1, model.keep_time)
        else:
            self.model = resnet3d.inflate(flat.model, model.stem or 3, 3, model.keep_time)
        taps = torch.exp(-torch.arange(-2.0, 3).square() / (2 * 1.2**2))
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)
        self.register_buffer("blur", (taps.outer(taps) / taps.sum() ** 2).repeat(3, 1, 1, 1))

    def also_reading(self, name: str) -> Self:
        """The same weights on another input."""
        twin = copy.copy(self)
        twin._buffers = dict(self._buffers)  # moving to a device replaces each module's own
        twin.reads, twin._fingerprint = name, ""
        return twin

    def encode(self, samples: Tensor) -> Tensor:
        return self.features(self.pixels(samples))

    def pixels(self, samples: Tensor) -> Tensor:
        """As a clip of RGB from 0 to 255. Depth is grey, and the nearer the lighter."""
        if self.reads == "depth":
            grey = (1 - samples / FARTHEST).clamp(0, 1) * (samples > 0) * 255
            return grey[..., None].expand(*grey.shape, 3)
        return samples[:, None].expand(-1, self.repeats, -1, -1, -1) if self.reads == "image" else samples

    def features(self, clips: Tensor) -> Tensor:
        clips = clips if self.is_3d else clips[:, (min(FRAME_STEP, clips.shape[1]) - 1) // 2 :: FRAME_STEP]
        frames = ((clips.float() - self.mean) / self.std).flatten(0, 1).permute(0, 3, 1, 2)
        if self.denoise:
            frames = F.conv2d(frames, self.blur, padding=2, groups=3)
        if self.is_3d:
            steps: Tensor = self.model(frames.unflatten(0, clips.shape[:2]).transpose(1, 2)).mean((3, 4)).mT
            return steps
        return self.model(frames).unflatten(0, clips.shape[:2])  # type: ignore[no-any-return]
