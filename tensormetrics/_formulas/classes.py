"""Metrics that need only three counts for each class."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tensormetrics._formulas.arrays import (
    Array,
    indices,
    mean_where,
    namespace,
    weighted_mean,
    where,
)


@dataclass  # torch 2.9 cannot trace a property of a named tuple
class Tally:
    """True positives, false negatives and false positives, as the rows of `counts` (..., 3, C)."""

    counts: Array

    @property
    def hits(self) -> Array:
        return self.counts[..., 0, :]

    @property
    def misses(self) -> Array:
        return self.counts[..., 1, :]

    @property
    def false_alarms(self) -> Array:
        return self.counts[..., 2, :]

    @property
    def support(self) -> Array:
        return self.hits + self.misses


Fraction = Callable[[Tally], tuple[Array, Array]]


def precision(tally: Tally) -> tuple[Array, Array]:
    return tally.hits, tally.hits + tally.false_alarms


def recall(tally: Tally) -> tuple[Array, Array]:
    return tally.hits, tally.support


def f1(tally: Tally) -> tuple[Array, Array]:
    return tally.hits, tally.hits + (tally.misses + tally.false_alarms) / 2


def averaged(
    tally: Tally, fraction: Fraction, average: str | None, zero_division: float, ignored: int | None
) -> Array:
    """Return a fraction for each class, or their average over all but the `ignored` class."""
    # A float mask and a plain mean, which make a suite's `forward` 4% quicker than the helpers do.
    seen = namespace(tally.counts).sign(tally.counts.sum(-2))
    part, whole = fraction(tally)
    if ignored is not None:
        counted = indices(whole) != ignored
        whole, seen = whole * counted, seen * counted

    if average in ("macro", "weighted"):
        defined = whole > 0
        values = where(defined, part / whole, zero_division)
        if not math.isnan(zero_division):
            weights = seen if average == "macro" else tally.support
            return (values * weights).sum(-1) / weights.sum(-1)
        macro = mean_where(defined, values)
        if average == "macro":
            return macro
        weights = tally.support * defined
        return where(weights.sum(-1) > 0, weighted_mean(values, weights), macro)

    has_samples = seen.sum(-1) > 0
    if average == "binary":
        part, whole = part[..., 1], whole[..., 1]
    elif average == "micro":
        part, whole = part.sum(-1), whole.sum(-1)
    else:
        has_samples = (
            has_samples[..., None] if ignored is None else has_samples[..., None] & counted
        )
    return where(has_samples, where(whole > 0, part / whole, zero_division), math.nan)


def accuracy(tally: Tally) -> Array:
    return tally.hits.sum(-1) / tally.support.sum(-1)


def gmean(tally: Tally, correction: float) -> Array:
    """Average the logarithms, since a product of many recalls underflows."""
    xp, support = namespace(tally.counts), tally.support
    recalls = tally.hits / support
    if correction:
        recalls = where(recalls > 0, recalls, correction)
    return xp.exp(mean_where(support > 0, xp.log(recalls)))


def mcc(tally: Tally, zero_division: float) -> Array:
    """Gorodkin's form, regrouped so that no two large, nearly equal numbers are subtracted."""
    shares = tally.counts / tally.counts[..., :2, :].sum((-2, -1), keepdims=True)
    # Entry (a, b) sums row a of a class times row b: of each earlier class, and of the same one.
    pairs, same = shares[..., 1:] @ shares.cumsum(-1)[..., :-1].mT, shares @ shares.mT
    true, predicted = pairs[..., :2, :2].sum((-2, -1)), pairs[..., ::2, ::2].sum((-2, -1))
    # The two are equal, but the terms are small only on the side that varies less.
    crossed = where(
        true < predicted,
        pairs[..., 0, 1] + pairs[..., 1, 0] - same[..., 0, 2],
        pairs[..., 0, 2] + pairs[..., 2, 0] - same[..., 0, 1],
    )
    covariance = (crossed - same[..., 1, 2]) / 2 + pairs[..., 0, 0]
    spread = true * (predicted / true) ** 0.5
    return where((true == 0) | (predicted == 0), zero_division, covariance / spread)
