"""Small pieces that several kernels inline."""

import math

from tensormetrics._kernels.cpu.jit import Buffer, helper
from tensormetrics._kernels.cpu.lanes import LANES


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
def first_lanes(count: int) -> int:
    """Return the bits of the first `count` lanes, or of all."""
    return (1 << (count if count < LANES else LANES)) - 1
