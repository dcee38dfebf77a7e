"""Check, threshold and compare label sets in one read of the input."""

import functools
from typing import Any

import numpy as np
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.driver import accumulate
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import LANES, count_bits, first_bit, load_where
from tensormetrics._kernels.cpu.values import first_lanes, is_weight, weight_at


def add_set_overlaps(state: Tensor, batch: Batch) -> bool:
    return accumulate(state, batch, batch.preds.shape[1], _launch_overlap)


def add_label_counts(state: Tensor, batch: Batch) -> bool:
    return accumulate(state, batch, batch.preds.shape[1], _launch_count)


def _launch(run: Any, state: Tensor, batch: Batch, start: int, stop: int, tile: int) -> bool:
    preds, target, weight, (_, low, high, cut), _, ignore, _ = batch
    return run(
        state, preds, target, weight, cut,
        start, stop, tile, preds.shape[1], ignore is not None, ignore or 0, low, high,
    )  # fmt: skip


@helper
def _read_sets(
    preds: Buffer, target: Buffer, cuts: Buffer, row: int, column: int,
    labels: int, ignoring: bool, ignore: int, low: float, high: float,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Return bits for up to sixteen labels: which are true, predicted, not ignored, and bad."""
    at, live = row * labels + column, first_lanes(labels - column)
    truth, scores = load_where(target, at, live, 0), load_where(preds, at, live, 0)
    above = scores > load_where(cuts, column, live, 0)
    if ignoring:
        live &= truth != ignore
    is_true = live & (truth == 1)
    bad = live & ~((is_true | (truth == 0)) & (scores >= low) & (scores <= high))
    return is_true, live & above, live, bad


@kernel
def _count_by_label(
    state: Buffer, preds: Buffer, target: Buffer, weight: Buffer, cuts: Buffer,
    start: int, stop: int, tile: int, labels: int, ignoring: bool, ignore: int,
    low: float, high: float,
) -> bool:  # fmt: skip
    counts = np.zeros(3 * labels)
    for row in range(start, stop):
        w = weight_at(weight, row)
        for column in range(0, labels, LANES):
            is_true, is_predicted, live, bad = _read_sets(
                preds, target, cuts, row, column, labels, ignoring, ignore, low, high
            )
            if bad or (live and not is_weight(w)):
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
        for row in range(rows):
            shared = true = predicted = kept = any_bad = 0
            for column in range(0, labels, LANES):
                is_true, is_predicted, live, bad = _read_sets(
                    preds, target, cuts, first + row, column, labels, ignoring, ignore, low, high
                )
                any_bad |= bad
                shared += count_bits(is_true & is_predicted)
                true += count_bits(is_true)
                predicted += count_bits(is_predicted)
                kept += count_bits(live)
            if any_bad or (kept and not is_weight(weight_at(weight, first + row))):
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
