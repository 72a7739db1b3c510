"""BatchNorm over the rows of all workers.

`nn.SyncBatchNorm` runs only on GPUs and replaces layers, which changes a trunk's fingerprint and drops the activation
of timm's fused ones. This leaves the model as it is, and is the same code on any device.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from affectlab.training.objective import sum_over_workers


class SharedStatistics(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        # `batch_norm` passes on its input and running statistics by position, and all else by name.
        if func is F.batch_norm and kwargs and kwargs["training"]:
            return _normalised(*args, **{name: kwargs[name] for name in ("weight", "bias", "momentum", "eps")})
        return func(*args, **kwargs or {})


def _normalised(
    values: Tensor,  # (batch, channels, ...)
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
) -> Tensor:
    exact = values.to(torch.promote_types(values.dtype, torch.float32))
    variance, mean = (one.double() for one in torch.var_mean(exact, [0, *range(2, values.ndim)], correction=0))
    moments = torch.stack([torch.ones_like(mean), mean, variance + mean.square()]) * (values.numel() // len(mean))
    count, total, squares = sum_over_workers(moments)
    mean = total / count
    variance = squares / count - mean.square()
    if running_mean is not None and running_var is not None:
        with torch.no_grad():
            running_mean.lerp_(mean.to(running_mean.dtype), momentum)
            running_var.lerp_((variance * count / (count - 1)).to(running_var.dtype), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    shape = (-1, *[1] * (values.ndim - 2))
    return torch.addcmul(shift.to(exact.dtype).view(shape), exact, scale.to(exact.dtype).view(shape)).to(values.dtype)
