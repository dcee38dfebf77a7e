"""Metrics that need only three counts for each class."""

import math
from collections.abc import Callable
from typing import NamedTuple

from tensormetrics._formulas.arrays import Array, indices, namespace, weighted_mean, where


class Tally(NamedTuple):
    """True positives, false negatives and false positives, each of shape (..., C)."""

    hits: Array
    misses: Array
    false_alarms: Array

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
    seen = tally.support + tally.false_alarms > 0
    part, whole = fraction(tally)
    if ignored is not None:
        counted = indices(whole) != ignored
        whole, seen = whole * counted, seen & counted

    if average in ("macro", "weighted"):
        values = where(whole > 0, part / whole, zero_division)
        if not math.isnan(zero_division):
            return weighted_mean(values, seen if average == "macro" else tally.support)
        macro = weighted_mean(values, whole > 0)
        if average == "macro":
            return macro
        weights = tally.support * (whole > 0)
        return where(weights.sum(-1) > 0, weighted_mean(values, weights), macro)

    has_samples = seen.any(-1)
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
    xp, support = namespace(tally.hits), tally.support
    recalls = tally.hits / support
    if correction:
        recalls = where(recalls > 0, recalls, correction)
    return xp.exp(weighted_mean(xp.log(recalls), support > 0))


def mcc(tally: Tally, zero_division: float) -> Array:
    """Gorodkin's form, regrouped so that no two large, nearly equal numbers are subtracted."""
    xp = namespace(tally.hits)
    total = tally.support.sum(-1)
    hits, misses, false_alarms = (count / total[..., None] for count in tally)
    errors_elsewhere = misses.sum(-1)[..., None] - misses - false_alarms
    agreement = (hits * errors_elsewhere - misses * false_alarms).sum(-1) / 2
    covariance = agreement + _sum_over_pairs(hits)
    spread = xp.sqrt(_sum_over_pairs(hits + misses) * _sum_over_pairs(hits + false_alarms))
    return where(spread == 0, zero_division, covariance / spread)


def _sum_over_pairs(values: Array) -> Array:
    """Return the sum of values[i] * values[j] over i < j."""
    return (values[..., 1:] * values.cumsum(-1)[..., :-1]).sum(-1)
