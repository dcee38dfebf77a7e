"""The results, and the closed forms that several methods share."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. Where something is NaN, `note` says why."""

    value: float
    low: float = math.nan
    high: float = math.nan
    standard_error: float = math.nan
    note: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The value of model a less that of model b, with its interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float
    standard_error: float
    value_a: float
    value_b: float


def critical_value(ci: float, freedom: float = math.inf) -> float:
    """Return the two-sided quantile of the normal, or of Student's t by Wallace's formula."""
    z = NormalDist().inv_cdf(0.5 + ci / 2)
    if math.isinf(freedom):
        return z
    freedom = max(freedom, 1.0)
    return math.sqrt(freedom * math.expm1((z / _wallace_factor(freedom)) ** 2 / freedom))


def p_value(statistic: float, freedom: float = math.inf) -> float:
    z = abs(statistic)
    if not math.isinf(freedom):
        z = _wallace_factor(freedom) * math.sqrt(freedom * math.log1p(z * z / freedom))
    return math.erfc(z / math.sqrt(2))


def wilson(share: Any, samples: Any, ci: float) -> tuple[Any, Any]:
    """Return Wilson's score interval for a share among an effective number of samples."""
    pull = critical_value(ci) ** 2 / samples
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def share_interval(
    part: Any, rest: Any, part_squares: Any, rest_squares: Any, ci: float
) -> tuple[Any, Any]:
    """Return the interval of part / (part + rest)."""
    whole = part + rest
    mixed = part * rest * whole**2 / (rest**2 * part_squares + part**2 * rest_squares)
    samples = np.where(part * rest > 0, mixed, whole**2 / (part_squares + rest_squares))
    return wilson(part / whole, samples, ci)


def _wallace_factor(freedom: float) -> float:
    return (8 * freedom + 1) / (8 * freedom + 3)
