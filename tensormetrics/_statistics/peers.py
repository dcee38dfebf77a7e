"""The other processes of a distributed run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors


class Objection(Exception):
    """Some rank cannot go on as the others meant to. Every rank gets this from the same call."""


class Peers(NamedTuple):
    """A process group. Every rank must make the same calls, with tensors of one dtype."""

    group: Any
    device: torch.device
    gather: Callable[..., list[Tensor]] = gather_all_tensors
    objects: bool | None = None  # unless None, it rides along with each sum

    @property
    def has_custom_gather(self) -> bool:
        return self.gather is not gather_all_tensors

    def total(self, tensor: Tensor) -> Tensor:
        """Return the sum over ranks, as a new tensor."""
        total = torch.cat([tensor.flatten(), tensor.new_full((1,), bool(self.objects))])
        total = total.to(self.device)
        if self.has_custom_gather:
            total = torch.stack(self.gather(total, group=self.group)).sum(0)
        else:
            torch.distributed.all_reduce(total, group=self.group)
        if self.objects is not None and total[-1]:
            raise Objection
        return total[:-1].view(tensor.shape).to(tensor.device)

    def concatenate(self, *tensors: Tensor) -> list[Tensor]:
        """Return every rank's rows of each tensor, in order of rank."""
        gathered = (self.gather(tensor.to(self.device), group=self.group) for tensor in tensors)
        return [torch.cat(parts).to(tensors[0].device) for parts in gathered]
