"""Multilabel metrics, which are means over samples of values from 0 to 1."""

import math
from typing import Any, NamedTuple

from tensormetrics._kernels.layout import Overlaps
from tensormetrics._uncertainty.estimates import Estimate, wilson

_NO_VARIANCE = 1e-13  # what rounding leaves of sums of squares


class Moments(NamedTuple):
    """Sums of the samples' ratios and of their squares, under the weights' `squares`."""

    first: Overlaps
    second: Overlaps


def estimate(fraction: Any, sums: Overlaps, moments: Moments, ci: float) -> Estimate:
    total, weight = fraction(sums)
    (first, squares), (second, _) = fraction(moments.first), fraction(moments.second)
    value, samples = min(total / weight, 1.0), weight**2 / squares
    variance = (second - 2 * value * first + value**2 * squares) / squares
    if samples <= 1 or variance <= _NO_VARIANCE * value:
        # No spread was seen, so assume the most that values from 0 to 1 can have.
        error, flips = (math.nan if samples <= 1 else 0.0), samples
    else:
        error = math.sqrt(variance / (samples - 1))
        flips = value * (1 - value) / error**2 or samples
        # With few samples off the common value, their size is uncertain as well as their number.
        events = max(flips * min(value, 1 - value), 1.0)
        flips /= 1 + 2 * max(1 - samples / flips, 0.0) / events
    low, high = wilson(value, flips, ci)
    note = "One sample shows no spread, so it has no standard error." if samples <= 1 else None
    return Estimate(float(value), float(low), float(high), error, note)
