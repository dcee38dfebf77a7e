"""The edges of the bins for a binned AUC. They depend on the options alone, never on the data."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from tensormetrics._inputs.options import InputFormat

# Edges are even in asinh(x / knee): evenly spaced below the knee, and geometrically above it.
_LOG_ODDS_KNEE, _LOG_ODDS_REACH = 4.0, 128.0
_RAW_KNEE, _RAW_REACH = 1e-2, 1e6
_CERTAIN_LOG_ODDS = 36.0  # beyond this, a float64 probability rounds to 1


@functools.lru_cache(maxsize=32)
def bin_edges(bins: int, input_format: InputFormat, classes: int, device: torch.device) -> Tensor:
    """Return fewer than `bins` rising float64 edges. A score's bin is the number below it."""
    if input_format == "raw":
        edges = _spread(bins, _RAW_KNEE, -_RAW_REACH, _RAW_REACH)
    elif input_format == "logits":
        edges = _spread(bins, _LOG_ODDS_KNEE, -_LOG_ODDS_REACH, _LOG_ODDS_REACH)
    else:  # the finest bins lie around a probability of 1 / classes
        shift = math.log(classes - 1)
        log_odds = _spread(bins, _LOG_ODDS_KNEE, -_LOG_ODDS_REACH, _CERTAIN_LOG_ODDS + shift)
        edges = 1 / (1 + np.exp(shift - log_odds))
    with torch.inference_mode(False):
        return torch.from_numpy(np.unique(edges)).to(device)


def _spread(bins: int, knee: float, low: float, high: float) -> np.ndarray:
    steps = np.linspace(math.asinh(low / knee), math.asinh(high / knee), bins + 1)[1:-1]
    return knee * np.sinh(steps)
