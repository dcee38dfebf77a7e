"""AUCs: DeLong's variance, extended to a weighted mean over pairs of classes."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensormetrics._evaluation import Definition
from tensormetrics._kernels.layout import OwnScores
from tensormetrics._statistics.ranking import place
from tensormetrics._statistics.rows import Rows
from tensormetrics._uncertainty.estimates import Estimate, critical_value, wilson

# Variances below are relative to AUC * (1 - AUC). The values come from the coverage simulation.
_PRIOR_SAMPLES = 2.0  # the weight of the pooled variance in that of a class
_TYPICAL_VARIANCE = 0.4  # for when the data shows none; Hanley and McNeil's is from 1/3 to 1/2
_UNSEEN_VARIANCE = 0.08  # from bad samples too rare to have been seen, over the class's size
_NO_VARIANCE = 1e-24


class Spread(NamedTuple):
    """For each class with samples: their effective number, and their placements' variance."""

    samples: np.ndarray
    variance: np.ndarray  # NaN for a single sample
    reach: np.ndarray  # the share of the pairs that the class is in

    @property
    def standard_error(self) -> float:
        total = float((self.variance / self.samples).sum())
        return 0.0 if total < _NO_VARIANCE else math.sqrt(total)

    @property
    def freedom(self) -> float:
        """The degrees of freedom, by Welch and Satterthwaite."""
        return _freedom(self.variance / self.samples, self.samples - 1)


def pair_shares(definition: Definition, support: np.ndarray) -> np.ndarray:
    """Return the weight in the metric of the chance that class i outscores class j."""
    by_support = definition.formula.keywords["average"] == "weighted"  # type: ignore[attr-defined]
    present, size = support > 0, support / support.sum()
    shares = (present[:, None] & present & ~np.eye(len(support), dtype=bool)).astype(float)
    if definition.statistic.pooled:
        shares *= size
        shares = np.nan_to_num(shares / shares.sum(1, keepdims=True))
        shares *= size[:, None] if by_support else 1
    elif by_support:
        shares *= size[:, None] + size
    return shares / shares.sum()


def placements(rows: Rows, shares: np.ndarray) -> tuple[Tensor, OwnScores]:
    return place(rows, torch.from_numpy(shares))


def spread_of(
    places: Tensor, own: OwnScores, rows: Rows, shares: np.ndarray, weights_count: bool | None
) -> Spread:
    """With `weights_count` None, weights count rows if they are all whole."""
    labels, values = own.labels.cpu().numpy(), places.cpu().numpy()
    weight = np.ones(1) if own.weight is None else own.weight.cpu().numpy()
    weight = np.where(labels >= 0, weight, 0.0)
    labels = labels.clip(min=0).astype(np.intp)

    def totals(terms: np.ndarray) -> np.ndarray:
        sums = np.bincount(labels, terms, own.classes).astype(float)
        return rows.total(torch.from_numpy(sums)).numpy()

    if weights_count is None:
        weights_count = own.weight is None or not totals(weight % 1).any()
    support, squares = totals(weight), weight if weights_count else weight**2
    deviations = np.nan_to_num(values - (totals(weight * values) / support)[labels])
    total_squares = support if weights_count else totals(squares)
    samples = support**2 / total_squares
    variance = totals(squares * deviations**2) / total_squares * samples / (samples - 1)
    variance = np.where(samples > 1 + 1e-9, variance, math.nan)
    present = support > 0
    return Spread(samples[present], variance[present], (shares.sum(0) + shares.sum(1))[present])


def estimate(value: float, spread: Spread, ci: float) -> Estimate:
    low, high = interval(value, spread, ci)
    error, note = spread.standard_error, None
    if math.isnan(error):
        note = "A class has one sample, so DeLong's variance is undefined. The interval assumes "
        note += "a typical variance for that class."
    elif error == 0:
        note = "DeLong's variance is 0. The interval assumes a typical variance for each class."
    return Estimate(value, low, high, error, note)


def interval(value: float, spread: Spread, ci: float) -> tuple[float, float]:
    """Return Wilson's interval for as many coin flips as would vary like this AUC.

    A small class usually shows too little variance, so it is raised toward that of all classes.
    """
    seen = np.nan_to_num(spread.variance / (value * (1 - value)), posinf=0.0) / spread.reach**2
    evidence = np.maximum(spread.samples - 1, 0) * (seen @ seen > _NO_VARIANCE)
    pooled = (evidence @ seen + _PRIOR_SAMPLES * _TYPICAL_VARIANCE) / (
        evidence.sum() + _PRIOR_SAMPLES
    )
    raised = np.maximum(
        seen, (evidence * seen + _PRIOR_SAMPLES * pooled) / (evidence + _PRIOR_SAMPLES)
    )
    parts = (raised + _UNSEEN_VARIANCE / spread.samples) * spread.reach**2 / spread.samples
    freedom = _freedom(parts, evidence + _PRIOR_SAMPLES) if evidence.any() else math.inf
    widening = (critical_value(ci, freedom) / critical_value(ci)) ** 2
    low, high = wilson(value, 1 / (parts.sum() * widening), ci)
    return float(low), float(high)


def _freedom(variances: np.ndarray, freedoms: np.ndarray) -> float:
    return float(variances.sum() ** 2 / (variances**2 / freedoms).sum())
