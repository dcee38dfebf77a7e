"""Feed a batch of any size and layout to a kernel that adds to a state."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.threads import add_spans

# Called with a state, a contiguous batch, a span of its rows, and a tile: how many rows the
# kernel may check before it has to add them. Returns whether every value was valid.
Launch = Callable[[Tensor, Batch, int, int, int], bool]

_DIRECT_ELEMENTS = 2**19
_COPY_ELEMENTS = 2**18  # stays in the cache
_LEAST_ROW_COST = 4  # in elements
_TILE = 512
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def accumulate(state: Tensor, batch: Batch, width: int, launch: Launch) -> bool:
    """Add a batch with `width` predictions in a row, or nothing if it holds a bad value."""
    rows = batch.preds.numel() // width
    cost = rows * (width if width > _LEAST_ROW_COST else _LEAST_ROW_COST)
    if cost <= _DIRECT_ELEMENTS or cost <= state.numel():
        return launch(state, contiguous(batch), 0, rows, rows)
    if is_contiguous(batch):
        return add_spans(state, rows, cost, lambda part, a, b: launch(part, batch, a, b, _TILE))

    def add_copies(part: Tensor, start: int, stop: int) -> bool:
        blocks = contiguous_blocks(batch.samples(start, stop))
        return all(launch(part, block, 0, block.preds.numel() // width, _TILE) for block in blocks)

    return add_spans(state, len(batch.target), cost, add_copies)


def contiguous_blocks(batch: Batch) -> Iterable[Batch]:
    """Return the batch itself if a kernel can read it, or else copies of bounded size."""
    return [batch] if is_contiguous(batch) else map(contiguous, batch.split(_COPY_ELEMENTS))


def is_contiguous(batch: Batch) -> bool:
    return (
        batch.preds.is_contiguous()
        and batch.target.is_contiguous()
        and (batch.weight is None or batch.weight.is_contiguous())
    )


def contiguous(batch: Batch) -> Batch:
    if is_contiguous(batch):
        return batch
    weight = None if batch.weight is None else _packed(batch.weight)
    return Batch(_packed(batch.preds), _packed(batch.target), weight, *batch[3:])


def _packed(tensor: Tensor) -> Tensor:
    """Copy with NumPy where torch would start threads of its own beside ours."""
    if tensor.numel() < 2**15 or tensor.is_contiguous():
        return tensor.detach().contiguous()
    bits = np.from_dlpack(tensor.detach().view(_INTEGERS[tensor.itemsize]))
    return torch.from_numpy(bits.copy()).view(tensor.dtype)
