"""Sample-based multilabel metrics."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tensormetrics._formulas.arrays import Array
from tensormetrics._kernels.layout import Overlaps

# The sum over samples of a ratio; then the weight of samples for which it is defined, and of those
# for which it is 0/0 although Q and M differ.
Ratio = Callable[[Overlaps], tuple[Array, Array, Array]]


def jaccard(sums: Overlaps) -> tuple[Array, Array, Array]:
    return sums.shared_per_union, _with_labels(sums), 0.0


def f1(sums: Overlaps) -> tuple[Array, Array, Array]:
    return sums.shared_per_mean_size, _with_labels(sums), 0.0


def precision(sums: Overlaps) -> tuple[Array, Array, Array]:
    return sums.shared_per_predicted, sums.both + sums.only_predicted, sums.only_true


def recall(sums: Overlaps) -> tuple[Array, Array, Array]:
    return sums.shared_per_true, sums.both + sums.only_true, sums.only_predicted


@dataclass
class SampleMean:
    """A mean over samples. `fraction` gives the sum of their values, and their weight."""

    fraction: Callable[[Overlaps], tuple[Array, Array]]

    def __call__(self, sums: Overlaps) -> Array:
        total, weight = self.fraction(sums)
        return total / weight


def filled_ratio(sums: Overlaps, ratio: Ratio, zero_division: float | str) -> tuple[Array, Array]:
    total, defined, undefined = ratio(sums)
    if isinstance(zero_division, str):
        total = total + sums.neither
    elif math.isnan(zero_division):
        return total, defined
    else:
        total = total + zero_division * (undefined + sums.neither)
    return total, defined + undefined + sums.neither


def hamming_loss(sums: Overlaps) -> tuple[Array, Array]:
    return sums.differing_per_label, _with_labels(sums) + sums.neither


def subset_accuracy(sums: Overlaps) -> tuple[Array, Array]:
    return sums.equal, _with_labels(sums) + sums.neither


def _with_labels(sums: Overlaps) -> Array:
    return sums.both + sums.only_true + sums.only_predicted
