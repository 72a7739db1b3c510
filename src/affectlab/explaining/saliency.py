"""Where in a picture a model looked."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from affectlab.training.backbones import ImageTrunk
from affectlab.training.network import Batch, Network

SALIENT = 0.8  # the quantile above which a pixel counts as looked at


def grad_cam(network: Network, batch: Batch) -> Tensor | None:
    """Of the predicted class, or the first target, over the regions of a batch of one. None without an image trunk."""
    seen: list[Tensor] = []

    def keep(trunk: object, arguments: object, regions: Tensor) -> Tensor:
        seen.append(regions.detach().requires_grad_())
        return seen[-1]

    hooks = [one.register_forward_hook(keep) for one in network.modules() if isinstance(one, ImageTrunk)]
    if not hooks:
        return None
    try:
        with torch.backends.cudnn.flags(enabled=False):  # its recurrent layers have no gradient outside training
            scores = network.eval()(dict(batch))["scores"][0]
    finally:
        for hook in hooks:
            hook.remove()
    (gradient,) = torch.autograd.grad(scores.max() if network.target.classifies else scores[0], seen)
    return F.relu(seen[0][0].detach() @ gradient[0].mean(0)) + 1e-12


def grid(weights: Tensor) -> list[list[float]]:
    """(regions,) as rows of a square that sums to 1."""
    return (weights / weights.sum()).view(math.isqrt(len(weights)), -1).tolist()


def saliency_statistics(rows: list[list[float]], mask: NDArray[np.bool_] | None) -> dict[str, Any]:
    """`mask` marks the pixels that matter, at any size. Saliency that ignored it would put `mask_area` in it."""
    saliency = torch.tensor(rows)
    statistics = {"entropy": torch.special.entr(saliency).sum().item()}
    if mask is None:
        return statistics
    covered = F.adaptive_avg_pool2d(torch.from_numpy(mask).float()[None], (len(saliency), len(saliency.T)))[0]
    enlarged = F.interpolate(saliency[None, None], mask.shape, mode="bilinear")[0, 0].numpy()
    looked_at = enlarged >= np.quantile(enlarged, SALIENT)
    return statistics | {
        "iou": float((looked_at & mask).sum() / (looked_at | mask).sum()),
        "saliency_in_mask": (saliency * covered).sum().item(),
        "mask_area": float(mask.mean()),
    }
