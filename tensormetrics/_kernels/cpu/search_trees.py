"""A search tree over each class's own scores, with sixteen keys to a node.

One vector comparison picks the child, so a search takes a few steps without a branch, however the
scores are spread. A tree's lowest level is the distinct scores in order. Each level above holds
the last key of every node below, and every level ends in at least one infinite key.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import LANES, count_bits, load, prefetch
from tensormetrics._kernels.cpu.threads import run_spans, task_count
from tensormetrics._kernels.cpu.values import weight_at
from tensormetrics._kernels.layout import OwnScores

LEVEL_SLOTS = 12  # for each column: its tree's depth, then where each level starts, lowest first
_SORT_COST = 8  # relative to reading an element


class SearchTrees(NamedTuple):
    keys: Tensor
    above: Tensor  # beside each lowest key, the weight of the class's scores at or above it
    levels: Tensor


def build_trees(own: OwnScores, columns: int) -> tuple[SearchTrees, Tensor]:
    """Return a tree for each column, and the weight of each class."""
    rows, weighted = own.labels.numel(), own.weight is not None
    support, spans = np.zeros(own.classes + 1), np.zeros((own.classes + 1, 2), np.int64)
    span_buffer = torch.from_numpy(spans)
    room = _plan(
        span_buffer, torch.from_numpy(support), own.labels, own.weight, rows, own.classes, columns
    )
    keys = torch.from_numpy(scores := _aligned(room, own.scores.itemsize))
    above = torch.from_numpy(weights := np.empty(room))
    levels = torch.from_numpy(np.zeros(columns * LEVEL_SLOTS, np.int64))
    _group_by_class(keys, above, span_buffer, *own[:3], rows, own.classes - columns)
    skipped = 1 + own.classes - columns

    def build(task: int, first: int, last: int) -> None:
        for start, stop in spans[skipped + first : skipped + last].tolist():
            if stop - start < 2:
                continue
            if weighted:
                order = start + scores[start:stop].argsort()
                scores[start:stop], weights[start:stop] = scores[order], weights[order]
            else:
                scores[start:stop].sort()
        _grow_trees(keys, above, levels, span_buffer, first, last, skipped, weighted)

    run_spans(columns, task_count(_SORT_COST * rows), build)
    return SearchTrees(keys, above, levels), torch.from_numpy(support[1:])


def _aligned(length: int, itemsize: int) -> np.ndarray:
    """Return floats that start on a cache line. NumPy asks for huge pages, and torch does not."""
    array = np.empty(length + LANES, f"f{itemsize}")
    return array[-array.__array_interface__["data"][0] // itemsize % LANES :][:length]


@helper
def search(
    ranks: Buffer, queries: Buffer, count: int,
    keys: Buffer, beside: Buffer, levels: Buffer, column: int,
) -> None:  # fmt: skip
    """Set `ranks` to the number of distinct own scores below each query.

    All queries take a step together and fetch ahead, so that their cache misses overlap. The last
    step fetches from `beside`, which the caller will read at the keys that were found.
    """
    for query in range(count):
        ranks[query] = 0
    for level in range(levels[column * LEVEL_SLOTS], 0, -1):
        start = levels[column * LEVEL_SLOTS + level]
        below = levels[column * LEVEL_SLOTS + level - 1]
        for query in range(count):
            node = ranks[query] * LANES
            ranks[query] = rank = node + count_bits(load(keys, start + node) < queries[query])
            if level > 1:
                prefetch(keys, below + rank * LANES)
            else:
                prefetch(beside, start + rank)


@kernel
def _plan(
    spans: Buffer, support: Buffer, labels: Buffer, weight: Buffer,
    rows: int, classes: int, columns: int,
) -> int:  # fmt: skip
    """Give each class an empty span of keys with room to grow, and return the room in all.

    Entry 0 is for ignored rows. Like any class without a column, it keeps the span (0, 0).
    """
    for row in range(rows):
        spans[2 * (1 + labels[row])] += 1
        if weight is not None:
            support[1 + labels[row]] += weight[row]
    room = LANES
    for entry in range(classes + 1):
        size, spans[2 * entry] = spans[2 * entry], 0
        if weight is None:
            support[entry] = size
        if size and entry > classes - columns:
            spans[2 * entry] = spans[2 * entry + 1] = room
            room += (size + size // 8) // LANES * LANES + 3 * LANES
    return room


@kernel
def _group_by_class(
    keys: Buffer, weights: Buffer, spans: Buffer, scores: Buffer, labels: Buffer, weight: Buffer,
    rows: int, first_class: int,
) -> None:  # fmt: skip
    for row in range(rows):
        label = labels[row]
        at = spans[2 * label + 3]
        keys[at], weights[at] = scores[row], weight_at(weight, row)
        spans[2 * label + 3] = at + (label >= first_class)


@kernel
def _grow_trees(
    keys: Buffer, above: Buffer, levels: Buffer, spans: Buffer,
    first: int, last: int, skipped: int, weighted: bool,
) -> None:  # fmt: skip
    for column in range(first, last):
        start, stop = spans[2 * (skipped + column)], spans[2 * (skipped + column) + 1]
        if start < stop:
            _grow_tree(keys, above, levels, column, start, stop, weighted)


@helper
def _grow_tree(
    keys: Buffer, above: Buffer, levels: Buffer, column: int, start: int, stop: int, weighted: bool
) -> None:
    """Turn sorted scores and their weights into a tree, in place."""
    end = start + 1
    for at in range(start + 1, stop):
        if keys[at] == keys[end - 1]:
            above[end - 1] += above[at]
        else:
            keys[end], above[end] = keys[at], above[at]
            end += 1
    above[end] = above[end + 1] = total = 0.0
    for at in range(end - 1, start - 1, -1):
        total += above[at]
        above[at] = total
    if weighted and total:
        for at in range(start, end):
            above[at] /= total

    keys[end] = math.inf
    end += 1
    for level in range(1, LEVEL_SLOTS):
        while (end - start) % LANES:
            keys[end] = math.inf
            end += 1
        levels[column * LEVEL_SLOTS], levels[column * LEVEL_SLOTS + level] = level, start
        nodes = (end - start) // LANES
        if nodes == 1:
            break
        for node in range(nodes):
            keys[end + node] = keys[start + node * LANES + LANES - 1]
        start, end = end, end + nodes
