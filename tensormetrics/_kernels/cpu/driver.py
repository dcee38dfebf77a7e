"""Feed a batch of any size and layout to a kernel that adds to a state."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.threads import add_spans

# Called with a state, a contiguous batch, a span of its rows, and a tile: how many rows the
# kernel may check before it has to add them. Returns whether every value was valid.
Launch = Callable[[Tensor, Batch, int, int, int], bool]

_DIRECT_ELEMENTS = 2**19
_COPY_ELEMENTS = 2**22
_TILE = 512


def accumulate(state: Tensor, batch: Batch, width: int, launch: Launch) -> bool:
    """Add a batch with `width` predictions in a row, or nothing if it holds a bad value."""
    elements = batch.preds.numel()
    if elements <= _DIRECT_ELEMENTS or elements <= state.numel():
        rows = elements // width
        return launch(state, contiguous(batch), 0, rows, rows)
    if is_contiguous(batch):
        return _add_block(state, batch, width, launch)
    total = torch.zeros_like(state)
    if not all(_add_block(total, block, width, launch) for block in contiguous_blocks(batch)):
        return False
    state += total
    return True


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
    preds, target = batch.preds.detach().contiguous(), batch.target.contiguous()
    weight = None if batch.weight is None else batch.weight.contiguous()
    return Batch(preds, target, weight, *batch[3:])


def _add_block(total: Tensor, block: Batch, width: int, launch: Launch) -> bool:
    rows = block.preds.numel() // width
    return add_spans(
        total,
        rows,
        rows * max(width, 4),
        lambda partial, start, stop: launch(partial, block, start, stop, _TILE),
    )
