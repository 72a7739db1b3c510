"""The workers that train one model together. A team of one needs no process group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor, distributed

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def gather(self, value: T) -> list[T]:
        """Everyone's value, by rank. No one returns before all have called."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, value)
        return values

    def agree(self, value: T) -> T:
        """The leader's value."""
        return self.gather(value)[0]

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, src=0)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each by its mean over the workers, in one exchange."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors]).div_(self.size)
            distributed.all_reduce(joined)
            for tensor, mean in zip(tensors, joined.split([one.numel() for one in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))


def device_for(wanted: str = "cuda") -> torch.device:
    """The CPU, unless a GPU is wanted and this process can see one."""
    if wanted == "cuda" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")
