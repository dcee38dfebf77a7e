"""Checks of the options that metrics take."""

import math
import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, Literal, TypeVar

import numpy as np
from torch import Tensor

from tensormetrics._inputs.arrays import ArrayLike, as_numpy

InputFormat = Literal["probs", "logits", "raw"]
Average = Literal["auto", "binary", "macro", "micro", "weighted"] | None
AUCAverage = Literal["macro", "weighted"] | None
PairAverage = Literal["macro"] | None
Normalize = Literal["true", "pred", "all"] | None
SetZeroDivision = float | Literal["agree"]
Threshold = float | ArrayLike | None

MAX_CLASSES = 2**24
MAX_BINS = 2**24
MAX_STATE_BYTES = 4 * 2**30

_Choice = TypeVar("_Choice")


def check_choice(value: _Choice, name: str, choices: Sequence[Any]) -> _Choice:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, got {value!r}.")
    return value


def check_integer(value: Any, name: str, low: int, high: int) -> int:
    if isinstance(value, Tensor) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"`{name}` must be an integer, got {value!r}.")
    if not low <= value <= high:
        raise ValueError(f"`{name}` must be from {low:,} to {high:,}, got {value:,}.")
    return int(value)


def check_ignore_index(value: Any) -> int | None:
    return None if value is None else check_integer(value, "ignore_index", -(2**63), 2**63 - 1)


def check_fraction(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number from 0 to 1, got {value!r}.")
    if not 0 <= float(value) <= 1:
        raise ValueError(f"`{name}` must be from 0 to 1, got {value!r}.")
    return float(value)


def check_zero_division(value: Any, choices: Sequence[float | str]) -> Any:
    """Return `value` if it is NaN or among `choices`, with numbers as floats."""
    if isinstance(value, str) and value in choices:
        return value
    if isinstance(value, int | float | np.number) and (math.isnan(value) or value in choices):
        return float(value)
    allowed = ", ".join(map(repr, choices))
    raise ValueError(f"`zero_division` must be {allowed} or float('nan'), got {value!r}.")


def check_threshold(
    threshold: Threshold, input_format: InputFormat, width: int
) -> float | tuple[float, ...] | None:
    """Return one threshold as a float, or `width` different ones as a tuple."""
    if threshold is None:
        return None
    if isinstance(threshold, float):
        values = [float(threshold)]
    elif isinstance(threshold, str):
        raise TypeError(f"`threshold` must be a number, got the text {threshold!r}.")
    else:
        plain = threshold.tolist() if isinstance(threshold, Tensor) else threshold
        array = as_numpy(plain, "threshold")
        if array.shape not in ((), (width,)):
            each = f" or one for each of the {width} labels" if width > 1 else ""
            raise ValueError(f"`threshold` must be one number{each}, got shape {array.shape}.")
        values = array.astype(float).ravel().tolist()
    for value in values:
        if math.isnan(value):
            raise ValueError("`threshold` must be a number, got nan.")
        if input_format != "raw" and not 0 <= value <= 1:
            raise ValueError(
                f"`threshold` is a probability under input_format={input_format!r} and must be "
                f"from 0 to 1, got {value}. To cut at a score, pass input_format='raw'."
            )
    return values[0] if len(set(values)) == 1 else tuple(values)


def check_pair_table_fits(classes: int) -> None:
    size = 8 * classes**2
    if size > MAX_STATE_BYTES:
        raise ValueError(
            f"`num_classes={classes}` needs a {classes:,} x {classes:,} table of "
            f"{size / 2**30:,.2f} GiB, above the limit of {MAX_STATE_BYTES // 2**30} GiB "
            f"({math.isqrt(MAX_STATE_BYTES // 8):,} classes). Precision, Recall, F1, Accuracy, "
            "GMean, MCC and OneVsRestAUC need no such table."
        )


def check_bins(bins: Any, histograms: int) -> int:
    bins = check_integer(bins, "bins", 2, MAX_BINS)
    size, most = 8 * histograms * bins, MAX_STATE_BYTES // (8 * histograms)
    if size > MAX_STATE_BYTES:
        remedy = f"Pass `bins={most}` or fewer, or" if most >= 2 else "No number of bins fits. Use"
        raise ValueError(
            f"`bins={bins}` needs {histograms:,} histograms of {size / 2**30:,.2f} GiB in all, "
            f"above the limit of {MAX_STATE_BYTES // 2**30} GiB. {remedy} `bins=None` for the "
            "exact value. OneVsRestAUC needs only two histograms for each class."
        )
    return bins


def check_class_names(names: Any, size: int) -> list[str]:
    """Return a distinct name for each class or label; by default, its number."""
    if isinstance(names, str | Mapping | AbstractSet):
        raise TypeError(
            f"`class_names` must list the names in order of class, got a {type(names).__name__}."
        )
    listed = names.tolist() if isinstance(names, Tensor) else names
    texts = [str(name) for name in (range(size) if listed is None else listed)]
    if len(texts) != size:
        raise ValueError(f"`class_names` must hold {size:,} names, got {len(texts):,}.")
    if repeated := [name for name, count in Counter(texts).items() if count > 1]:
        raise ValueError(f"`class_names` must differ, but {repeated[0]!r} is there twice or more.")
    return texts
