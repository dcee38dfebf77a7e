"""Check, predict and count in one read of the input."""

import functools

import numpy as np
from torch import Tensor

from tensormetrics._inputs.batch import COLUMNS, CUT, LABELS, Batch
from tensormetrics._kernels.cpu.driver import accumulate
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import (
    LANES,
    count_bits,
    first_bit,
    highest,
    keep_first,
    load,
    maximum,
    prefetch,
    scan,
)
from tensormetrics._kernels.cpu.values import is_label, is_weight, low_bits, read_flags, weight_at


def add_class_counts(state: Tensor, batch: Batch, pairs: bool) -> bool:
    width = batch.classes if batch.rule.form == COLUMNS else 1
    return accumulate(state, batch, width, _launch_pairs if pairs else _launch_tally)


def _launch(pairs: bool, state: Tensor, batch: Batch, start: int, stop: int, tile: int) -> bool:
    preds, target, weight, (form, low, high, cut), classes, ignore, _ = batch
    if classes == 2 and form != COLUMNS and weight is None:
        return _count_flags(
            state, preds, target,
            start, stop, pairs, ignore is not None, ignore or 0, low, high, cut,
        )  # fmt: skip
    return _count(
        state, preds, target, weight,
        start, stop, tile, classes, pairs, ignore is not None, ignore or 0, form, low, high, cut,
    )  # fmt: skip


_launch_pairs, _launch_tally = functools.partial(_launch, True), functools.partial(_launch, False)


@helper
def _top_of_few(scores: Buffer, start: int, classes: int, stop: int) -> int:
    """Return the first class with the highest score, or -1 if a score is NaN."""
    lanes = keep_first(scan(scores, start, stop), classes, scores[start])
    tops = ~(lanes < highest(lanes)) & low_bits(classes, LANES)
    if tops & (tops - 1) and lanes != lanes:  # a NaN shows as a tie
        return -1
    return first_bit(tops)


@helper
def _top_of_many(scores: Buffer, start: int, classes: int) -> int:
    last = start + classes - LANES  # the final load overlaps the one before it
    best = load(scores, last)
    for at in range(start, last, LANES):
        best = maximum(best, scan(scores, at, at + LANES))
    if best != best:
        return -1
    top, at = highest(best), start
    while at < last and (load(scores, at) == top) == 0:
        prefetch(scores, at + classes + 16 * LANES)  # the next row, or memory would stand idle
        at += LANES
    at = at if at < last else last
    return at - start + first_bit(load(scores, at) == top)


@helper
def _add(
    state: Buffer, classes: int, pairs: bool, true: int, predicted: int, missed: int, weight: float
) -> None:
    if pairs:
        state[true * classes + predicted] += weight
    else:
        state[missed * classes + true] += weight
        state[2 * classes + predicted] += weight * missed


@kernel
def _count_flags(
    state: Buffer, preds: Buffer, target: Buffer,
    start: int, stop: int, pairs: bool, ignoring: bool, ignore: int,
    low: float, high: float, cut: float,
) -> bool:  # fmt: skip
    """Count two classes without weights, sixteen rows at a time."""
    both = true = predicted = kept = any_bad = 0
    for at in range(start, stop, LANES):
        is_true, is_predicted, live, bad = read_flags(
            preds, target, at, stop, ignoring, ignore, low, high, cut
        )
        any_bad |= bad
        both += count_bits(is_true & is_predicted)
        true += count_bits(is_true)
        predicted += count_bits(is_predicted)
        kept += count_bits(live)
    if any_bad:
        return False
    cells = kept - true - predicted + both, predicted - both, true - both, both
    for cell in range(4):
        _add(state, 2, pairs, cell >> 1, cell & 1, cell == 1 or cell == 2, cells[cell])
    return True


@kernel
def _count(
    state: Buffer, preds: Buffer, target: Buffer, weight: Buffer,
    start: int, stop: int, tile: int, classes: int, pairs: bool, ignoring: bool, ignore: int,
    form: int, low: float, high: float, cut: float,
) -> bool:  # fmt: skip
    # Each step has a loop of its own, simple enough to be vectorised or to stay in registers.
    scratch = np.empty(3 * tile, np.int32)
    true, predicted, missed = scratch[:tile], scratch[tile : 2 * tile], scratch[2 * tile :]
    for first in range(start, stop, tile):
        rows, valid = range(tile if first + tile < stop else stop - first), True
        for row in rows:
            value = target[first + row]
            is_ignored = ignoring & (value == ignore)
            valid &= is_ignored | (
                is_label(value, classes) & is_weight(weight_at(weight, first + row))
            )
            true[row] = -1 if is_ignored else value

        if form == LABELS:
            for row in rows:
                predicted[row] = preds[first + row] if is_label(preds[first + row], classes) else -1
        elif form == CUT:
            for row in rows:
                score = preds[first + row]
                predicted[row] = int(score > cut) if (score >= low) & (score <= high) else -1
        elif classes <= LANES:
            for row in rows:
                predicted[row] = _top_of_few(
                    preds, (first + row) * classes, classes, stop * classes
                )
        else:
            for row in rows:
                at = (first + row) * classes
                predicted[row] = _top_of_many(preds, at, classes) if true[row] >= 0 else 0

        for row in rows:
            valid &= (true[row] < 0) | (predicted[row] >= 0)
            missed[row] = true[row] != predicted[row]  # compared later, it would become a branch
        if not valid:
            return False
        for row in rows:
            if true[row] >= 0:
                w = weight_at(weight, first + row)
                _add(state, classes, pairs, true[row], predicted[row], missed[row], w)
    return True
