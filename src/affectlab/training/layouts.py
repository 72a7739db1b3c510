"""Laying a network out for a GPU's fast kernels. Its weights and what it computes stay the same."""

import torch
from torch import nn


def lay_out(network: nn.Module) -> None:
    """Activations follow their convolution's weights into channels-last, which is what tensor cores read."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=layout)
