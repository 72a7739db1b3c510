"""The paper's augmentation, for a whole batch in one resampling on the training device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def rotate_and_flip(images: Tensor, draws: Tensor) -> Tensor:
    """Turns each image by up to 90 degrees either way, and flips it on each axis half of the time.

    images: (batch, height, width, 3) in 0..255; draws: (batch, 3) uniform in [0, 1). Corners that turn in are black.
    """
    angle = (draws[:, 0] - 0.5) * math.pi
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    flips = torch.where(draws[:, 1:] < 0.5, -1.0, 1.0)
    transform = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3) * flips[:, :, None]
    planes = images.permute(0, 3, 1, 2).float()
    grid = F.affine_grid(transform, list(planes.shape), align_corners=False)
    return F.grid_sample(planes, grid, align_corners=False).permute(0, 2, 3, 1).contiguous()
