"""Small pieces that several kernels inline."""

import math
from typing import Any

from tensormetrics._kernels.cpu.jit import Buffer, helper
from tensormetrics._kernels.cpu.lanes import LANES, scan


@helper
def is_label(value: float, classes: int) -> bool:
    # The conversion is undefined for a float out of range, so the range is tested first.
    return 0 <= value < classes and int(value) == value


@helper
def weight_at(weight: Buffer, row: int) -> float:
    if weight is None:
        return 1.0
    return weight[row] + 0.0


@helper
def is_weight(value: float) -> bool:
    return 0.0 <= value < math.inf


@helper
def low_bits(count: int, most: int) -> int:
    return (1 << (count if count < most else most)) - 1


@helper
def read_flags(
    preds: Buffer, target: Buffer, at: int, stop: int,
    ignoring: bool, ignore: int, low: float, high: float, cuts: Any,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Return bits for sixteen yes-or-no labels: which are true, predicted, not ignored, and bad."""
    truth, scores, live = scan(target, at, stop), scan(preds, at, stop), low_bits(stop - at, LANES)
    if ignoring:
        live &= truth != ignore
    is_true = truth == 1
    valid = (is_true | (truth == 0)) & ((scores >= low) & (scores <= high))
    return live & is_true, live & (scores > cuts), live, live & ~valid
