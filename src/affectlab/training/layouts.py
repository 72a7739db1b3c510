"""Laying a network out for a GPU's fast kernels. Its weights and what it computes stay the same."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.training.network import is_frozen

TENSOR_CORE_CHANNELS = 8


class _FlatStem(nn.Conv3d):
    """In half precision, cuDNN is slow over clips of three channels. Neighbouring frames are taken as more channels."""

    def forward(self, clips: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(kind := clips.device.type):
            return super().forward(clips)
        depth, (reach, *padding) = self.kernel_size[0], map(int, self.padding)
        frames = F.pad(clips.to(torch.get_autocast_dtype(kind)).movedim(1, -1), (0, 0, 0, 0, 0, 0, reach, reach))
        steps, missing = frames.shape[1] - depth + 1, -self.in_channels * depth % TENSOR_CORE_CHANNELS
        shifted = [frames[:, at : at + steps] for at in range(depth)]
        stacked = torch.cat([*shifted, frames.new_zeros(()).expand(*shifted[0].shape[:-1], missing)], dim=-1)
        weight = F.pad(self.weight.permute(0, 3, 4, 2, 1).flatten(3), (0, missing))
        flat = F.conv2d(
            stacked.flatten(0, 1).movedim(-1, 1), weight.movedim(-1, 1), self.bias, self.stride[1:], padding
        )
        return torch.unflatten(flat, 0, (len(clips), steps)).transpose(1, 2)

    @staticmethod
    def stands_for(module: nn.Module) -> bool:
        return (
            type(module) is nn.Conv3d
            and module.in_channels < TENSOR_CORE_CHANNELS
            and (module.groups, module.stride[0], module.dilation, module.padding_mode) == (1, 1, (1, 1, 1), "zeros")
            and not isinstance(module.padding, str)
        )


class _FlatBatchNorm3d(nn.BatchNorm3d):
    """BatchNorm has fast channels-last kernels for pictures alone, so a clip's frames are taken as one tall picture."""

    def forward(self, clips: Tensor) -> Tensor:
        # Autograd would copy a tracked view, and its gradient, for each in-place operation that follows.
        normal: Tensor = torch.ops.aten._unsafe_view(super().forward(clips.flatten(2, 3)), clips.shape)
        return normal

    def _check_input_dim(self, flattened: Tensor) -> None:
        super()._check_input_dim(flattened[None])


def lay_out(network: nn.Module) -> None:
    """Activations follow their convolution's weights into channels-last, which is what tensor cores read."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=layout)
        if is_frozen(module):
            continue  # its layers' names are in the key of its cached outputs
        if _FlatStem.stands_for(module):
            module.__class__ = _FlatStem
        elif type(module) is nn.BatchNorm3d:
            module.__class__ = _FlatBatchNorm3d
