"""Check, predict and count in one read of the input."""

import numpy as np
from torch import Tensor

from tensormetrics._inputs.batch import COLUMNS, CUT, Batch
from tensormetrics._kernels.cpu.driver import accumulate
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import LANES, first_bit, highest, load, load_where, maximum
from tensormetrics._kernels.cpu.values import first_lanes, is_label, is_weight, weight_at


def add_class_counts(state: Tensor, batch: Batch, pairs: bool) -> bool:
    def launch(state: Tensor, batch: Batch, start: int, stop: int, tile: int) -> bool:
        preds, target, weight, rule, classes, ignore, _ = batch
        return _count(
            state, preds, target, weight,
            start, stop, tile, classes, pairs, ignore is not None, ignore or 0, *rule,
        )  # fmt: skip

    return accumulate(state, batch, batch.classes if batch.rule.form == COLUMNS else 1, launch)


@helper
def _top_class(scores: Buffer, start: int, classes: int) -> int:
    """Return the first class with the highest score, or -1 if a score is NaN."""
    best = load_where(scores, start, first_lanes(classes), scores[start])
    nan = best != best
    if classes <= LANES:
        return -1 if nan else first_bit(best == highest(best))
    last = start + classes - LANES  # the final load overlaps the one before it
    for at in range(start + LANES, last + LANES, LANES):
        lanes = load_where(scores, at if at < last else last, first_lanes(LANES), 0)
        best, nan = maximum(best, lanes), nan | (lanes != lanes)
    if nan:
        return -1
    top, at = highest(best), start
    while at < last and (load(scores, at) == top) == 0:
        at += LANES
    at = at if at < last else last
    return at - start + first_bit(load(scores, at) == top)


@kernel
def _count(
    state: Buffer, preds: Buffer, target: Buffer, weight: Buffer,
    start: int, stop: int, tile: int, classes: int, pairs: bool, ignoring: bool, ignore: int,
    form: int, low: float, high: float, cut: float,
) -> bool:  # fmt: skip
    labels = np.empty((tile, 2), np.int32)
    for first in range(start, stop, tile):
        rows = range(first, first + tile if first + tile < stop else stop)
        for row in rows:
            if ignoring and target[row] == ignore:
                labels[row - first, 0] = -1
                continue
            if form == COLUMNS:
                predicted = _top_class(preds, row * classes, classes)
            elif form == CUT:
                predicted = int(preds[row] > cut) if low <= preds[row] <= high else -1
            else:
                predicted = int(preds[row]) if is_label(preds[row], classes) else -1
            valid = is_label(target[row], classes) and is_weight(weight_at(weight, row))
            if predicted < 0 or not valid:
                return False
            labels[row - first, 0], labels[row - first, 1] = target[row], predicted

        for row in rows:
            true, predicted = labels[row - first, 0], labels[row - first, 1]
            if true < 0:
                continue
            if pairs:
                state[true * classes + predicted] += weight_at(weight, row)
            else:
                missed = true != predicted
                state[missed * classes + true] += weight_at(weight, row)
                state[2 * classes + predicted] += weight_at(weight, row) * missed
    return True
