"""Log-odds from logits, a few rows at a time, so that every step works in the cache."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tensormetrics._kernels.cpu.elementary import exp_of_negative, log_of_positive
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.threads import run_spans, task_count
from tensormetrics._kernels.layout import exact_sum_offset

_TILE_ELEMENTS = 1024
_COST = 4  # relative to reading an element


def log_odds(logits: Tensor) -> Tensor:
    rows, classes = logits.shape
    out = torch.from_numpy(np.empty((rows, classes), np.float32))
    settings = max(1, _TILE_ELEMENTS // classes), classes, exact_sum_offset(classes)
    run_spans(
        rows,
        task_count(_COST * rows * classes),
        lambda _, start, stop: _convert(out, logits, start, stop, *settings),
    )
    return out


@helper
def _gap(a: float, b: float) -> float:
    """Return a - b, and 0 for equal infinities."""
    return 0.0 if a == b else a - b


@helper
def _leaders(logits: Buffer, start: int, classes: int) -> tuple[int, float, float]:
    """Return a row's top class, its logit, and the runner-up's."""
    top, best, second = 0, logits[start] + 0.0, -math.inf
    for column in range(1, classes):
        value = logits[start + column] + 0.0
        loser = value if value < best else best
        second = loser if loser > second else second
        top = column if value > best else top
        best = value if value > best else best
    return top, best, second


@functools.partial(helper, fastmath={"reassoc"})
def _exact_sum(terms: Any, start: int, count: int) -> float:
    total = 0.0
    for index in range(start, start + count):
        total += terms[np.uint64(index)]
    return total


@kernel
def _convert(
    out: Buffer, logits: Buffer, start: int, stop: int, tile: int, classes: int, offset: float
) -> None:
    """Terms are relative to the runner-up, so that the top class's rivals never underflow.

    The top class's slot holds the factor that makes them relative to the top. Unsigned indices
    spare Numba's test for negative ones, which would stop a loop from being vectorised.
    """
    gaps, terms, rounded = (
        np.empty(tile * classes),
        np.empty(tile * classes),
        np.empty(tile * classes),
    )
    tops, share = np.empty(tile), 1 / (classes - 1)
    for first in range(start, stop, tile):
        rows = tile if first + tile < stop else stop - first
        for row in range(rows):
            source, at = (first + row) * classes, row * classes
            top, best, second = _leaders(logits, source, classes)
            for column in range(classes):
                value, cell = logits[source + column] + 0.0, np.uint64(at + column)
                gaps[cell], terms[cell] = _gap(value, best), _gap(value, second)
            tops[row] = at + top
            gaps[at + top], terms[at + top] = _gap(best, second), _gap(second, best)

        for index in range(rows * classes):
            terms[index] = term = exp_of_negative(terms[index])
            rounded[index] = (term + offset) - offset

        for row in range(rows):
            at, top = row * classes, int(tops[row])
            factor, total = terms[top], _exact_sum(rounded, at, classes) - rounded[top]
            for column in range(classes):
                cell = np.uint64(at + column)
                terms[cell] = ((total - rounded[cell]) * factor + 1.0) * share
            terms[top] = total * share

        for index in range(rows * classes):
            out[first * classes + index] = gaps[index] - log_of_positive(terms[index])
