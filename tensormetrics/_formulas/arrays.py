"""What torch and NumPy have in common."""

from typing import Any

import numpy as np
import torch

Array = Any

_NUMPY_TYPES = (np.ndarray, np.generic)


def namespace(array: Array) -> Any:
    return np if isinstance(array, _NUMPY_TYPES) else torch


def where(condition: Array, value: Array, otherwise: Array) -> Array:
    if type(condition) is np.bool_:  # a tenth of the cost, where all three are single numbers
        return np.float64(value if condition else otherwise)
    return namespace(condition).where(condition, value, otherwise)


def indices(array: Array) -> Array:
    """Return 0, 1, 2, ... along the last axis of `array`."""
    return namespace(array).arange(array.shape[-1], device=array.device)


def weighted_mean(values: Array, weights: Array) -> Array:
    """Return the mean along the last axis. A value of weight zero is left out, even NaN."""
    return where(weights > 0, values * weights, 0.0).sum(-1) / weights.sum(-1)


def mean_where(counted: Array, values: Array) -> Array:
    return where(counted, values, 0.0).sum(-1) / counted.sum(-1)
