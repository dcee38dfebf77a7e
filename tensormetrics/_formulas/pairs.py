"""Metrics over pairs of classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tensormetrics._formulas.arrays import (
    Array,
    indices,
    mean_where,
    namespace,
    weighted_mean,
    where,
)
from tensormetrics._formulas.classes import Tally

_CPU_BLOCK_PAIRS = 2**16  # stays in the cache
_GPU_BLOCK_PAIRS = 2**22


@dataclass
class Confusion:
    """`matrix[..., i, j]` is the weight of samples of class i predicted as j."""

    matrix: Array

    @property
    def support(self) -> Array:
        return self.matrix.sum(-1)

    @property
    def tally(self) -> Tally:
        index = indices(self.matrix)
        errors = self.matrix * (index[:, None] != index)
        rows = [self.matrix.diagonal(0, -2, -1), errors.sum(-1), errors.sum(-2)]
        return Tally(namespace(errors).stack(rows, -2))


class Ranking(NamedTuple):
    """`chances[..., i, j]` is the chance that class i outscores class j in column i.

    For one-vs-rest there is a single j, which stands for all other classes. Binned chances
    lie within `slack` of the exact ones.
    """

    chances: Array
    support: Array
    slack: Array = None


def win_chances(wins: Array, support: Array, own_weights_sum_to_one: bool) -> Ranking:
    """Turn a table of wins into chances, in place. A lone row stands for both of two classes."""
    xp, classes = namespace(support), support.shape[-1]
    own = slice(classes - wins.shape[-2], None)
    if not own_weights_sum_to_one:
        wins /= support[..., own, None]
    wins /= (
        _sum_of_others(support)[..., own, None] if wins.shape[-1] == 1 else support[..., None, :]
    )
    if wins.shape[-2] < classes:
        wins = xp.broadcast_to(wins[..., :1], (*wins.shape[:-2], classes, wins.shape[-1]))
    return Ranking(wins, support)


def binned_chances(histograms: Array, pooled: bool) -> Ranking:
    """Rank histograms (columns, groups, bins). A pair in one bin counts half, so is off by that."""
    xp, (classes, groups, _) = namespace(histograms), histograms.shape
    index = indices(histograms[:, 0, 0])
    own_group = index if groups == classes else xp.ones_like(index)
    own = histograms[index, own_group]
    rivals = histograms[index, 1 - own_group][:, None] if pooled else histograms
    at_or_below = own.cumsum(-1)
    support = at_or_below[:, -1:]
    shares = xp.stack([support - at_or_below + own / 2, own / 2], -1) / support[..., None]
    chances = rivals @ shares / rivals.sum(-1)[..., None]
    if classes == 2:  # class 1's column stands for both if it came alone
        chances = where(support[0] > 0, chances, chances[1, 0])
        support = histograms[1].sum(-1)[:, None]
    return Ranking(chances[..., 0], support[:, 0], chances[..., 1])


def confusion_matrix(confusion: Confusion, normalize: str | None) -> Array:
    matrix = confusion.matrix
    if normalize is None:
        return matrix + 0.0  # a copy, since the state goes on changing
    totals = matrix.sum(-2)[..., None, :] if normalize == "pred" else matrix.sum(-1)[..., None]
    if normalize == "all":
        totals = totals.sum(-2)[..., None]
    return matrix / where(totals > 0, totals, 1.0)


def mmcc(confusion: Confusion, average: str | None, zero_division: float) -> Array:
    matrix, support = confusion.matrix, confusion.support
    xp, total = namespace(matrix), support.sum(-1, keepdims=True)[..., None]
    hits = matrix.diagonal(0, -2, -1)[..., None, :] / total

    def pair_mcc(rows: slice, columns: slice) -> Array:
        tp, tn = hits[..., rows].mT, hits[..., columns]
        fn, fp = matrix[..., rows, columns] / total, matrix[..., columns, rows].mT / total
        spread = xp.sqrt(((tp + fn) * (tn + fp)) * ((tp + fp) * (tn + fn)))
        return where(spread > 0, (tp * tn - fp * fn) / spread, zero_division)

    return _over_pairs(pair_mcc, support, average)


def mauc(ranking: Ranking, average: str | None) -> Array:
    def pair_auc(rows: slice, columns: slice) -> Array:
        chances = ranking.chances
        return (chances[..., rows, columns] + chances[..., columns, rows].mT) / 2

    return _over_pairs(pair_auc, ranking.support, average)


def ovr_auc(ranking: Ranking, average: str | None) -> Array:
    present = ranking.support > 0
    defined = present & (present.sum(-1) > 1)[..., None]
    chances = ranking.chances[..., 0]
    if ranking.chances.shape[-1] > 1:  # pool the pairs
        index = indices(present)
        chances = weighted_mean(ranking.chances, ranking.support * (index[:, None] != index))
    values = where(defined, chances, math.nan)
    if average is None:
        return values
    if average == "macro":
        return mean_where(present, values)
    return weighted_mean(values, ranking.support)


def _over_pairs(
    pair_values: Callable[[slice, slice], Array], support: Array, average: str | None
) -> Array:
    """Return the table of pair values, or their mean, a block of rows at a time.

    Pairs with an absent class are left out, and so are those whose value is NaN.
    """
    xp, classes = namespace(support), support.shape[-1]
    index = indices(support) * (support / support)  # NaN for an absent class
    block = _CPU_BLOCK_PAIRS if str(support.device) == "cpu" else _GPU_BLOCK_PAIRS
    step = max(1, block // math.prod(support.shape))
    table, total, weight = [], 0.0, 0
    for start in range(0, classes, step):
        # The table is symmetric, so a mean needs only the part above the diagonal.
        rows, columns = slice(start, start + step), slice(start if average else 0, None)
        values = pair_values(rows, columns)
        i, j = index[..., rows, None], index[..., None, columns]
        if average is None:
            table.append(where((i < j) | (i > j), values, math.nan))
            continue
        counted = (i < j) & (values == values)
        weights = counted
        if average == "weighted":
            weights = counted * (support[..., rows, None] + support[..., None, columns])
            values = values * weights
        total = where(counted, values, 0.0).sum((-2, -1)) + total
        weight = weights.sum((-2, -1)) + weight
    return xp.concatenate(table, -2) if average is None else total / weight


def _sum_of_others(values: Array) -> Array:
    """Return the total less each value, without a subtraction that a huge class would spoil."""
    xp = namespace(values)
    others = xp.zeros_like(values)
    others[..., 1:] += values.cumsum(-1)[..., :-1]
    others[..., :-1] += xp.flip(xp.flip(values, (-1,)).cumsum(-1), (-1,))[..., 1:]
    return others
