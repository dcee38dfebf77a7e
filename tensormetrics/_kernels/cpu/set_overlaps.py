"""Check, threshold and compare label sets in one read of the input."""

import functools

import numpy as np
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.driver import accumulate
from tensormetrics._kernels.cpu.jit import Buffer, kernel
from tensormetrics._kernels.cpu.lanes import LANES, count_bits, load_where
from tensormetrics._kernels.cpu.values import first_lanes, is_weight, weight_at


def add_set_overlaps(state: Tensor, batch: Batch) -> bool:
    return accumulate(state, batch, batch.preds.shape[1], _launch)


def _launch(state: Tensor, batch: Batch, start: int, stop: int, tile: int) -> bool:
    preds, target, weight, (_, low, high, cut), _, ignore = batch
    return _overlap(
        state, preds, target, weight, cut,
        start, stop, tile, preds.shape[1], ignore is not None, ignore or 0, low, high,
    )  # fmt: skip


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
            shared = true = predicted = kept = bad = 0
            for column in range(0, labels, LANES):
                at, live = (first + row) * labels + column, first_lanes(labels - column)
                truth, scores = load_where(target, at, live, 0), load_where(preds, at, live, 0)
                above = scores > load_where(cuts, column, live, 0)
                if ignoring:
                    live &= truth != ignore
                is_true, is_predicted = live & (truth == 1), live & above
                bad |= live & ~((is_true | (truth == 0)) & (scores >= low) & (scores <= high))
                shared += count_bits(is_true & is_predicted)
                true += count_bits(is_true)
                predicted += count_bits(is_predicted)
                kept += count_bits(live)
            if bad or (kept and not is_weight(weight_at(weight, first + row))):
                return False
            sizes[0, row], sizes[1, row] = shared, true
            sizes[2, row], sizes[3, row] = predicted, kept

        both = only_true = only_predicted = neither = equal = 0.0
        per_label = per_union = per_predicted = per_true = per_mean_size = 0.0
        for row in range(rows):
            hits, q, m, n = (
                sizes[0, row] + 0.0,
                sizes[1, row] + 0.0,
                sizes[2, row] + 0.0,
                sizes[3, row] + 0.0,
            )
            w = weight_at(weight, first + row)
            w = w if n else 0.0
            both += w if (q > 0) & (m > 0) else 0.0
            only_true += w if (q > 0) & (m == 0) else 0.0
            only_predicted += w if (q == 0) & (m > 0) else 0.0
            neither += w if q + m == 0 else 0.0
            equal += w if q + m == 2 * hits else 0.0
            per_label += w * (q + m - 2 * hits) / (n if n else 1.0)
            per_union += w * hits / (q + m - hits if hits else 1.0)
            per_predicted += w * hits / (m if hits else 1.0)
            per_true += w * hits / (q if hits else 1.0)
            per_mean_size += w * 2 * hits / (q + m if hits else 1.0)
        sums = (
            both, only_true, only_predicted, neither, equal,
            per_label, per_union, per_predicted, per_true, per_mean_size,
        )  # fmt: skip
        for index in range(len(sums)):
            state[index] += sums[index]
    return True
