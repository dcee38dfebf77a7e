"""Log-odds from logits. NumPy takes the exponentials and logarithms, which it vectorises."""

import math

import numpy as np
import torch
from torch import Tensor

from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.threads import run_spans, task_count
from tensormetrics._kernels.layout import exact_sum_offset

_TILE_ELEMENTS = 2**16


def log_odds(logits: Tensor) -> Tensor:
    rows, classes = logits.shape
    out = logits.new_empty(rows, classes, dtype=torch.float32)
    tile, offset = min(rows, max(1, _TILE_ELEMENTS // classes)), exact_sum_offset(classes)

    def convert(task: int, start: int, stop: int) -> None:
        gaps, terms, tops = np.empty(tile * classes), np.empty(tile * classes), np.empty(tile, int)
        scratch = [torch.from_numpy(array) for array in (gaps, terms, tops)]
        for first in range(start, stop, tile):
            count = min(tile, stop - first)
            used = terms[: count * classes]
            _subtract_leaders(*scratch, logits, first, count, classes)
            with np.errstate(all="ignore"):
                np.exp(used, out=used)
                _average_others(*scratch[1:], count, classes, offset)
                np.log(used, out=used)
            _subtract(out, *scratch[:2], first * classes, len(used))

    run_spans(rows, task_count(4 * rows * classes), convert)
    return out


@helper
def _gap(a: float, b: float) -> float:
    """Return a - b, and 0 for equal infinities."""
    return 0.0 if a == b else a - b


@kernel
def _subtract_leaders(
    gaps: Buffer, terms: Buffer, tops: Buffer, logits: Buffer, first: int, rows: int, classes: int
) -> None:
    """Write each logit's gap to its strongest rival, and the exponents of the row's terms.

    Terms are relative to the runner-up, so that the top class's rivals never underflow. The top
    class's slot holds the factor that makes them relative to the top.
    """
    for row in range(rows):
        source, at = (first + row) * classes, row * classes
        best, second, top = logits[source] + 0.0, -math.inf, 0
        for column in range(1, classes):
            value = logits[source + column] + 0.0
            loser = value if value < best else best
            second = loser if loser > second else second
            top = column if value > best else top
            best = value if value > best else best
        for column in range(classes):
            value = logits[source + column] + 0.0
            gaps[at + column], terms[at + column] = _gap(value, best), _gap(value, second)
        tops[row] = top
        gaps[at + top], terms[at + top] = _gap(best, second), _gap(second, best)


@kernel
def _average_others(terms: Buffer, tops: Buffer, rows: int, classes: int, offset: float) -> None:
    share = 1 / (classes - 1)
    for row in range(rows):
        at, top = row * classes, row * classes + tops[row]
        factor, terms[top], total = terms[top], 0.0, 0.0
        for column in range(at, at + classes):
            terms[column] = (terms[column] + offset) - offset
            total += terms[column]
        for column in range(at, at + classes):
            terms[column] = ((total - terms[column]) * factor + 1.0) * share
        terms[top] = total * share


@kernel
def _subtract(out: Buffer, a: Buffer, b: Buffer, start: int, count: int) -> None:
    for index in range(count):
        out[start + index] = a[index] - b[index]
