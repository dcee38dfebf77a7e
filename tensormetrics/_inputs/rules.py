"""Tables of what each option means for each dtype, made once so that a batch needs a look-up."""

import functools
import math

import numpy as np
import numpy.typing as npt
import torch

from tensormetrics._inputs.arrays import FLOAT_DTYPES, INTEGER_RANGES
from tensormetrics._inputs.batch import COLUMNS, CUT, LABELS, Rule
from tensormetrics._inputs.options import InputFormat

LABEL_RULE = Rule(LABELS, 0.0, 1.0)
ARGMAX_RULE = Rule(COLUMNS, -math.inf, math.inf)

# Integer scores are ranked as float64, which holds them exactly up to here.
MAX_INTEGER_SCORE = 2**53


@functools.cache
def ranking_rules(input_format: InputFormat) -> dict[torch.dtype, Rule]:
    """Return the valid range of scores that will be ranked."""
    rules = {dtype: Rule(COLUMNS, *_float_range(input_format, dtype)) for dtype in FLOAT_DTYPES}
    low, high = (0, 1) if input_format == "probs" else (-MAX_INTEGER_SCORE, MAX_INTEGER_SCORE)
    for dtype, (least, most) in INTEGER_RANGES.items():
        rules[dtype] = Rule(COLUMNS, float(max(low, least)), float(min(high, most)))
    return rules


@functools.lru_cache(maxsize=32)
def threshold_rules(
    input_format: InputFormat, threshold: float | tuple[float, ...], device: torch.device
) -> dict[torch.dtype, Rule]:
    """Return how to threshold float scores. Integer predictions are labels already."""
    cuts = score_cuts(np.asarray(threshold, dtype=np.float64), input_format)
    rules = dict.fromkeys(INTEGER_RANGES, LABEL_RULE)
    for dtype in FLOAT_DTYPES:
        floor = _round_down(cuts, dtype)
        cut = torch.tensor(floor, dtype=dtype, device=device) if floor.ndim else float(floor)
        rules[dtype] = Rule(CUT, *_float_range(input_format, dtype), cut)
    return rules


def score_cuts(thresholds: np.ndarray, input_format: InputFormat) -> np.ndarray:
    """Return the scores that thresholds stand for."""
    with np.errstate(divide="ignore"):
        return np.log(thresholds / (1 - thresholds)) if input_format == "logits" else thresholds


@functools.lru_cache(maxsize=32)
def ignore_values(ignore_index: int | None) -> dict[torch.dtype, int]:
    """Return `ignore_index` for the dtypes that can hold it; in others it would wrap or round."""
    if ignore_index is None:
        return {}
    dtypes = [d for d, (low, high) in INTEGER_RANGES.items() if low <= ignore_index <= high]
    value = np.asarray(ignore_index, dtype=np.float64)
    dtypes += [d for d in FLOAT_DTYPES if float(_round_down(value, d)) == ignore_index]
    return dict.fromkeys(dtypes, ignore_index)


def _float_range(input_format: InputFormat, dtype: torch.dtype) -> tuple[float, float]:
    if input_format != "probs":
        return -math.inf, math.inf
    rounding_excess = max(2 * torch.finfo(dtype).eps, 2**-16)
    return -rounding_excess, 1 + rounding_excess


def _round_down(values: npt.NDArray[np.float64], dtype: torch.dtype) -> npt.NDArray[np.float64]:
    """Return the greatest numbers of `dtype` that do not exceed `values`.

    A score of that dtype exceeds a value exactly when it exceeds this number.
    """
    info = torch.finfo(dtype)
    _, exponent = np.frexp(np.maximum(abs(values), info.smallest_normal))
    spacing = np.ldexp(info.eps, exponent - 1)
    floor = np.floor(values / spacing) * spacing
    floor = np.where(np.isfinite(floor), np.minimum(floor, info.max), floor)
    return np.where(floor < info.min, -np.inf, floor)
