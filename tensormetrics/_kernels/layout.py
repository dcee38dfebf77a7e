"""The data that both forms of the primitives take and give."""

from typing import Any, NamedTuple, Protocol

from torch import Tensor


class Overlaps(NamedTuple):
    """Weighted sums over samples with true set Q and predicted set M; 0/0 adds nothing."""

    both: Any  # Q and M have labels
    only_true: Any
    only_predicted: Any
    neither: Any
    equal: Any  # M = Q
    differing_per_label: Any  # |Q xor M| / labels not ignored
    shared_per_union: Any
    shared_per_predicted: Any
    shared_per_true: Any
    shared_per_mean_size: Any


OVERLAP_SUMS = len(Overlaps._fields)


class ScoreBlock(NamedTuple):
    """Contiguous rows: scores (n, columns), int32 classes with -1 for ignored, and weights."""

    scores: Tensor
    labels: Tensor
    weight: Tensor | None


class OwnScores(NamedTuple):
    """Every sample's float32 or float64 score for its own class, beside its class and weight."""

    scores: Tensor
    labels: Tensor
    weight: Tensor | None
    classes: int


class Wins(Protocol):
    """Counts wins of own-class scores over any number of blocks of rows; a tie counts half.

    `table[c, j]` is the weight of pairs in which column c's own class outscores a sample of class
    j in that column. Pooled, there is one j for all other classes. A lone column is class 1's.
    Given weights, the own class's are scaled to sum to 1, so that no product of two overflows.
    """

    table: Tensor
    support: Tensor  # the weight of each class

    def add(self, block: ScoreBlock) -> None: ...


def exact_sum_offset(terms: int) -> float:
    """Return a number that, added and taken away, rounds values in [0, 1] to a common grid.

    Up to `terms` values on that grid add up exactly in float64, and so in any order.
    """
    return float(1 << terms.bit_length())
