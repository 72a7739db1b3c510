"""Laying a network out for a GPU's fast kernels. Its weights and what it computes stay the same."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules.utils import _triple

from affectlab.training.network import is_frozen

TENSOR_CORE_CHANNELS = 8


class _PaddedConv3d(nn.Conv3d):
    """In half precision, cuDNN keeps a convolution over RGB clips off the tensor cores. Channels of zeros put it on."""

    def forward(self, clips: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(kind := clips.device.type):
            return super().forward(clips)
        missing, half = -self.in_channels % TENSOR_CORE_CHANNELS, torch.get_autocast_dtype(kind)
        clips, weight = (
            F.pad(one.to(half).movedim(-4, -1), (0, missing)).movedim(-1, -4) for one in (clips, self.weight)
        )
        convolved: Tensor = self._conv_forward(clips, weight, self.bias)
        return convolved


class _FlatBatchNorm3d(nn.BatchNorm3d):
    """BatchNorm has fast channels-last kernels for pictures alone, so a clip's frames are taken as one tall picture."""

    def forward(self, clips: Tensor) -> Tensor:
        # Autograd would copy a tracked view, and its gradient, for each in-place operation that follows.
        normal: Tensor = torch.ops.aten._unsafe_view(super().forward(clips.flatten(2, 3)), clips.shape)
        return normal

    def _check_input_dim(self, flattened: Tensor) -> None:
        super()._check_input_dim(flattened[None])


class _FlatMaxPool3d(nn.MaxPool3d):
    """So has pooling. A maximum can be taken over space first, and then over time."""

    def forward(self, clips: Tensor) -> Tensor:
        size, stride, padding = (_triple(one) for one in (self.kernel_size, self.stride, self.padding))
        frames = F.max_pool2d(clips.transpose(1, 2).flatten(0, 1), size[1:], stride[1:], padding[1:])
        clips = frames.unflatten(0, (len(clips), -1)).transpose(1, 2)
        pooled: Tensor = F.max_pool2d(clips.flatten(3), (size[0], 1), (stride[0], 1), (padding[0], 0))
        return pooled.view(*pooled.shape[:3], *clips.shape[3:])


def lay_out(network: nn.Module) -> None:
    """Activations follow their convolution's weights into channels-last, which is what tensor cores read."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=layout)
        if is_frozen(module):
            continue  # its layers' names are in the key of its cached outputs
        if type(module) is nn.Conv3d and module.groups == 1 and module.in_channels % TENSOR_CORE_CHANNELS:
            module.__class__ = _PaddedConv3d
        elif type(module) is nn.BatchNorm3d:
            module.__class__ = _FlatBatchNorm3d
        elif type(module) is nn.MaxPool3d and (module.dilation, module.ceil_mode, module.return_indices) == (1, 0, 0):
            module.__class__ = _FlatMaxPool3d
