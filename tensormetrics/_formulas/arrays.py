"""What torch and NumPy have in common."""

from typing import Any

import numpy as np
import torch

Array = Any


def namespace(array: Array) -> Any:
    return torch if isinstance(array, torch.Tensor) else np


def where(condition: Array, value: Array, otherwise: Array) -> Array:
    return namespace(condition).where(condition, value, otherwise)


def indices(array: Array) -> Array:
    """Return 0, 1, 2, ... along the last axis of `array`."""
    return namespace(array).arange(array.shape[-1], device=array.device)


def weighted_mean(values: Array, weights: Array) -> Array:
    """Return the mean along the last axis. A value of weight zero is left out, even NaN."""
    return where(weights > 0, values * weights, 0.0).sum(-1) / weights.sum(-1)
