"""Find the number of classes or labels in the data, for functions that are not told it."""

import torch
from torch import Tensor

from tensormetrics._inputs.options import MAX_CLASSES, check_ignore_index
from tensormetrics._inputs.readers import (
    MultilabelReader,
    Reader,
    ScoreReader,
    drop_unit_axes,
    one_hot_error,
)
from tensormetrics._inputs.sources import Source


def infer_size(kind: type[Reader], source: Source, ignore_index: int | None) -> int:
    """Return the width of the scores or, for labels, one more than the largest."""
    shape, target_shape = tuple(source.preds.shape), tuple(source.target.shape)
    if kind is MultilabelReader:
        return _count_labels(shape, target_shape)
    if len(shape) > len(target_shape) > 0:
        return max(2, shape[1])

    ignore_index, size = check_ignore_index(ignore_index), 2
    largest_target = largest_pred = 0.0
    for block in source.blocks():
        preds, target = drop_unit_axes(*block)
        if preds.ndim > target.ndim:
            return max(2, preds.shape[1])
        if preds.shape != target.shape or not target.numel():
            return size  # the reader names whatever does not fit
        is_wide = len(shape) > 1 and shape[1] > 1
        if is_wide and preds.is_floating_point():
            raise one_hot_error(shape)
        if kind is ScoreReader:
            return size
        largest_target = max(largest_target, _largest_label(target, target, ignore_index))
        largest_pred = max(largest_pred, _largest_label(preds, target, ignore_index))
        if largest_target <= 1 and preds.is_floating_point():
            size = 2  # floats beside a target of zeros and ones are the scores of class 1
        else:
            size = max(2, int(max(largest_target, largest_pred)) + 1)
    if size == 2 and len(shape) == 2 and shape[0] and shape[1] > 1:
        raise one_hot_error(shape)
    if size > MAX_CLASSES:
        raise ValueError(
            f"`preds` or `target` holds the label {size - 1:,}, but there can be at most "
            f"{MAX_CLASSES:,} classes. Encode the classes as 0, 1, 2, ..."
        )
    return size


def _count_labels(shape: tuple[int, ...], target_shape: tuple[int, ...]) -> int:
    if len(target_shape) != 2 and 0 not in target_shape:
        raise ValueError(
            "`preds` and `target` must both have shape (N, L), a column for each label, got "
            f"{shape} and {target_shape}."
        )
    return max(1, target_shape[-1])


def _largest_label(labels: Tensor, target: Tensor, ignore_index: int | None) -> float:
    if ignore_index is None and labels.dtype is torch.int64:
        return labels.max().item()
    values = labels.detach().double().nan_to_num(0.0, 0.0, 0.0)  # the kernels report these
    if ignore_index is not None:
        values.masked_fill_(target.double() == ignore_index, 0.0)
    return values.max().item()
