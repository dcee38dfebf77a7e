"""Add values by index, without making a GPU queue on a handful of addresses."""

import torch
from torch import Tensor

_SPREAD_ADDRESSES = 2**16
_ADDS_PER_ADDRESS = 64


def add_rows(total: Tensor, index: Tensor, values: Tensor) -> None:
    """Do `total.index_add_(0, index, values)`.

    Many values for a small `total` go into copies of it first, which are then summed.
    """
    slots = total.shape[0]
    copies = min(_SPREAD_ADDRESSES // total.numel(), index.shape[0] // (_ADDS_PER_ADDRESS * slots))
    if slots == 1:
        total.add_(values.sum(0))
    elif torch.compiler.is_compiling() or copies < 2:
        total.index_add_(0, index, values)
    else:
        copy = torch.arange(len(index), device=index.device).remainder_(copies)
        spread = total.new_zeros(copies, *total.shape)
        spread.flatten(0, 1).index_add_(0, index.add(copy, alpha=slots), values)
        total.add_(spread.sum(0))
