"""Find the number of classes or labels in the data, for functions that are not told it."""

import numbers
from typing import TypeVar

import torch
from torch import Tensor

from tensormetrics._inputs.arrays import ArrayLike, as_tensor, device_of
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.options import MAX_CLASSES, InputFormat, Threshold
from tensormetrics._inputs.readers import (
    MultilabelReader,
    Reader,
    ScoreReader,
    drop_unit_axes,
    one_hot_error,
)

_BLOCK_SAMPLES = 2**20

_Reader = TypeVar("_Reader", bound=Reader)


def read_once(
    kind: type[_Reader],
    preds: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None,
    size: int | None,
    input_format: InputFormat,
    ignore_index: int | None,
    threshold: Threshold = None,
) -> tuple[_Reader, Batch | None]:
    """Make a reader for the data's own device and, unless it is given, size."""
    device = device_of(preds, target, weight)
    preds, target = as_tensor(preds, "preds", device), as_tensor(target, "target", device)
    if size is None:
        if kind is MultilabelReader:
            size = _count_labels(preds, target)
        else:
            size = _count_classes(preds, target, ignore_index, kind is not ScoreReader)
    reader = kind(size, input_format, ignore_index, threshold, device)
    return reader, reader.read(preds, target, weight)


def _count_classes(
    preds: Tensor, target: Tensor, ignore_index: int | None, takes_labels: bool
) -> int:
    """Return the length of the class axis or, for labels, one more than the largest."""
    is_wide = preds.ndim > 1 and preds.shape[1] > 1
    preds, target = drop_unit_axes(preds, target)
    if preds.ndim > target.ndim:
        return max(2, preds.shape[1])
    if is_wide and preds.shape == target.shape and preds.is_floating_point():
        raise one_hot_error(tuple(preds.shape))
    if not takes_labels or preds.shape != target.shape or not target.numel():
        return 2  # the reader and the kernels name whatever does not fit
    largest = _largest_label(target, target, ignore_index)
    # Floats beside a target of zeros and ones are the scores of class 1.
    if largest > 1 or not preds.is_floating_point():
        largest = max(largest, _largest_label(preds, target, ignore_index))
    if largest >= MAX_CLASSES:
        raise ValueError(
            f"`preds` or `target` holds the label {largest:,.0f}, but there can be at most "
            f"{MAX_CLASSES:,} classes. Encode the classes as 0, 1, 2, ..."
        )
    return max(2, int(largest) + 1)


def _count_labels(preds: Tensor, target: Tensor) -> int:
    if target.ndim != 2 and target.numel():
        raise ValueError(
            "`preds` and `target` must both have shape (N, L), a column for each label, got "
            f"{tuple(preds.shape)} and {tuple(target.shape)}."
        )
    return max(1, target.shape[-1])


def _largest_label(labels: Tensor, target: Tensor, ignore_index: int | None) -> float:
    if ignore_index is None and labels.dtype is torch.int64:
        return labels.max().item()
    largest = 0.0
    for block, truth in zip(
        labels.split(_BLOCK_SAMPLES), target.split(_BLOCK_SAMPLES), strict=True
    ):
        values = block.double().nan_to_num(0.0, 0.0, 0.0)  # the kernels report these
        if isinstance(ignore_index, numbers.Integral):
            values.masked_fill_(truth.double() == ignore_index, 0.0)
        largest = max(largest, values.max().item())
    return largest
