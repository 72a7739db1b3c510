"""Kernels that are built while a run is under way: where that is possible, and when it pays."""

import os
import shutil
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Generic, ParamSpec

import torch
from torch import Tensor

REPAID_AFTER_SECONDS = 600  # of training still to come; compiling takes a minute and saves a quarter of each step

P = ParamSpec("P")


@cache
def has_triton(device: torch.device) -> bool:
    """Triton needs a GPU of Ampere's generation or later, and a C compiler for its launchers."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    return bool(find_spec("triton")) and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))


class Compiled(Generic[P]):
    """`function` through `torch.compile` or, from the first time that fails, as it is."""

    def __init__(self, function: Callable[P, Tensor]) -> None:
        torch.compiler.reset()  # a warm process would reach torch's limit on versions of one function
        self._plain = function
        self._compiled: Callable[P, Tensor] | None = torch.compile(function, dynamic=False)

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> Tensor:
        from torch._dynamo.exc import TorchDynamoException
        from torch._functorch import config

        if self._compiled:
            try:
                with config.patch(force_non_lazy_backward_lowering=True):  # so that it too fails here, if at all
                    return self._compiled(*arguments, **options)
            except TorchDynamoException as error:
                self._compiled = None
                reason = str(error).partition("\n")[0]
                warnings.warn(f"The model cannot be compiled, so it trains as it is: {reason}", stacklevel=1)
        return self._plain(*arguments, **options)
