"""Check, threshold and compare label sets in one read of the input."""

import functools
from typing import Any

import numpy as np
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.driver import accumulate
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import (
    LANES,
    WORD_BITS,
    bits_from,
    count_bits,
    first_bit,
    scan,
)
from tensormetrics._kernels.cpu.values import is_weight, low_bits, read_flags, weight_at


def add_set_overlaps(state: Tensor, batch: Batch) -> bool:
    return accumulate(state, batch, batch.preds.shape[1], _launch_overlap)


def add_label_counts(state: Tensor, batch: Batch) -> bool:
    return accumulate(state, batch, batch.preds.shape[1], _launch_count)


def _launch(run: Any, state: Tensor, batch: Batch, start: int, stop: int, tile: int) -> bool:
    preds, target, weight, (_, low, high, cut), _, ignore, _ = batch
    return run(
        state, preds, target, weight, cut if isinstance(cut, float) else _wrapped(cut),
        start, stop, tile, preds.shape[1], ignore is not None, ignore or 0, low, high,
    )  # fmt: skip


@functools.lru_cache(maxsize=32)
def _wrapped(cuts: Tensor) -> Tensor:
    """Return the labels' cuts, and then the first again, so that sixteen follow from any label."""
    return cuts.repeat(2 + LANES // len(cuts))


@helper
def _read_sets(
    preds: Buffer, target: Buffer, cuts: Buffer, start: int, stop: int,
    labels: int, ignoring: bool, ignore: int, low: float, high: float,
) -> tuple[Any, int, bool]:  # fmt: skip
    """Turn rows into three streams of bits, whatever their width: true, predicted, not ignored.

    Returns the streams end to end, the length of each, and whether every value was valid.
    """
    words = (stop - start) * labels // LANES + 5  # `bits_from` reads four words
    bits = np.empty(3 * words, np.uint16)
    column = any_bad = 0
    step = LANES % labels
    for word, at in enumerate(range(start * labels, stop * labels, LANES)):
        bits[word], bits[words + word], bits[2 * words + word], bad = read_flags(
            preds, target, at, stop * labels,
            ignoring, ignore, low, high, scan(cuts, column, column + LANES),
        )  # fmt: skip
        any_bad |= bad
        column += step if column + step < labels else step - labels
    return bits, words * LANES, any_bad == 0


@helper
def _sets_at(bits: Any, length: int, at: int, count: int) -> tuple[int, int, int]:
    used = low_bits(count, WORD_BITS)
    return (
        bits_from(bits, at) & used,
        bits_from(bits, length + at) & used,
        bits_from(bits, 2 * length + at) & used,
    )


@kernel
def _count_by_label(
    state: Buffer, preds: Buffer, target: Buffer, weight: Buffer, cuts: Buffer,
    start: int, stop: int, tile: int, labels: int, ignoring: bool, ignore: int,
    low: float, high: float,
) -> bool:  # fmt: skip
    bits, length, valid = _read_sets(
        preds, target, cuts, start, stop, labels, ignoring, ignore, low, high
    )
    if not valid:
        return False
    counts = np.zeros(3 * labels)
    for row in range(stop - start):
        w = weight_at(weight, start + row)
        for column in range(0, labels, WORD_BITS):
            is_true, is_predicted, live = _sets_at(
                bits, length, row * labels + column, labels - column
            )
            if live and not is_weight(w):
                return False
            either = is_true | is_predicted
            while either:
                lane = first_bit(either)
                kind = 3 - 2 * (is_true >> lane & 1) - (is_predicted >> lane & 1)
                counts[kind * labels + column + lane] += w
                either &= either - 1
    for index in range(3 * labels):
        state[index] += counts[index]
    return True


# Reordering lets the sums be vectorised; it assumes nothing about NaN.
@functools.partial(kernel, fastmath={"reassoc"})
def _overlap(
    state: Buffer, preds: Buffer, target: Buffer, weight: Buffer, cuts: Buffer,
    start: int, stop: int, tile: int, labels: int, ignoring: bool, ignore: int,
    low: float, high: float,
) -> bool:  # fmt: skip
    sizes = np.empty((4, tile), np.int32)
    for first in range(start, stop, tile):
        rows = tile if first + tile < stop else stop - first
        bits, length, valid = _read_sets(
            preds, target, cuts, first, first + rows, labels, ignoring, ignore, low, high
        )
        if not valid:
            return False
        for row in range(rows):
            shared = true = predicted = kept = 0
            at, left = row * labels, labels
            while left > 0:
                is_true, is_predicted, live = _sets_at(bits, length, at, left)
                shared += count_bits(is_true & is_predicted)
                true += count_bits(is_true)
                predicted += count_bits(is_predicted)
                kept += count_bits(live)
                at, left = at + WORD_BITS, left - WORD_BITS
            if kept and not is_weight(weight_at(weight, first + row)):
                return False
            sizes[0, row], sizes[1, row] = shared, true
            sizes[2, row], sizes[3, row] = predicted, kept

        both = only_true = only_predicted = neither = equal = 0.0
        per_label = per_union = per_predicted = per_true = per_mean_size = 0.0
        label_2 = union_2 = predicted_2 = true_2 = mean_size_2 = 0.0
        for row in range(rows):
            hits, q = sizes[0, row] + 0.0, sizes[1, row] + 0.0
            m, n = sizes[2, row] + 0.0, sizes[3, row] + 0.0
            w = weight_at(weight, first + row)
            w = w if n else 0.0
            both += w if (q > 0) & (m > 0) else 0.0
            only_true += w if (q > 0) & (m == 0) else 0.0
            only_predicted += w if (q == 0) & (m > 0) else 0.0
            neither += w if q + m == 0 else 0.0
            equal += w if q + m == 2 * hits else 0.0
            per_label, label_2 = _add_ratio(per_label, label_2, w, q + m - 2 * hits, n)
            per_union, union_2 = _add_ratio(per_union, union_2, w, hits, q + m - hits)
            per_predicted, predicted_2 = _add_ratio(per_predicted, predicted_2, w, hits, m)
            per_true, true_2 = _add_ratio(per_true, true_2, w, hits, q)
            per_mean_size, mean_size_2 = _add_ratio(per_mean_size, mean_size_2, w, 2 * hits, q + m)
        sums = (
            both, only_true, only_predicted, neither, equal,
            per_label, per_union, per_predicted, per_true, per_mean_size,
            label_2, union_2, predicted_2, true_2, mean_size_2,
        )  # fmt: skip
        for index in range(len(sums)):
            state[index] += sums[index]
    return True


@helper
def _add_ratio(
    total: float, squares: float, weight: float, part: float, whole: float
) -> tuple[float, float]:
    ratio = part / (whole if part else 1.0)
    return total + weight * ratio, squares + weight * ratio * ratio


_launch_overlap = functools.partial(_launch, _overlap)
_launch_count = functools.partial(_launch, _count_by_label)
