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


# A state holds those sums, and then the sums of the squares of the last five ratios.
FLAG_SUMS = Overlaps._fields.index("differing_per_label")
OVERLAP_SUMS = 2 * len(Overlaps._fields) - FLAG_SUMS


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


class Placements(Protocol):
    """Finds each sample's part in a weighted sum of win chances, in two passes over the rows.

    `shares[c, j]` weighs the chance that column c's own class outscores class j. A sample's
    placement is the sum of what the two methods return, up to a constant for each class.
    """

    beaten: Tensor  # what the first pass leaves for the second; it adds up over ranks
    support: Tensor

    def as_rival(self, block: ScoreBlock) -> Tensor:
        """Return how each row fares in the other classes' columns."""

    def as_owner(self, scores: Tensor, labels: Tensor, beaten: Tensor) -> Tensor:
        """Return how own scores fare in their column, given the running sum of `beaten`."""


def exact_sum_offset(terms: int) -> float:
    """Return a number that, added and taken away, rounds values in [0, 1] to a common grid.

    Up to `terms` values on that grid add up exactly in float64, and so in any order.
    """
    return float(1 << terms.bit_length())
