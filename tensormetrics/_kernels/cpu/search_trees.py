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
from tensormetrics._kernels.cpu.lanes import LANES, count_bits, load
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
    first_class, weighted = own.classes - columns, own.weight is not None
    sizes, support = np.zeros(own.classes + 1, np.int64), np.zeros(own.classes + 1)
    _count_labels(*map(torch.from_numpy, (sizes, support)), own.labels, own.weight, len(own.labels))
    support, sizes = (support if weighted else sizes.astype(float))[1:], sizes[1 + first_class :]
    room = np.where(sizes > 0, (sizes + sizes // 8) // LANES * LANES + 3 * LANES, 0)
    starts = LANES + np.cumsum(room) - room  # rows that belong in no tree all land in slot 0

    keys = own.scores.new_empty(LANES + int(room.sum()))
    above = keys.new_empty(len(keys), dtype=torch.float64)
    levels = torch.from_numpy(np.zeros((columns, LEVEL_SLOTS), np.int64))
    ends = torch.from_numpy(np.concatenate([np.zeros(1 + first_class, np.int64), starts]))
    _group_by_class(keys, above, ends, *own[:3], len(own.labels), first_class)

    key_array, weight_array = keys.numpy(), above.numpy()
    present = np.flatnonzero(sizes)
    spans = np.column_stack([present, starts[present], sizes[present]]).tolist()

    def build(task: int, first: int, last: int) -> None:
        for column, start, size in spans[first:last]:
            span = slice(start, start + size)
            if weighted:
                order = key_array[span].argsort()
                key_array[span], weight_array[span] = (
                    key_array[span][order],
                    weight_array[span][order],
                )
            else:
                key_array[span].sort()
            _grow_tree(keys, above, levels, column, start, size, weighted)

    run_spans(len(spans), task_count(_SORT_COST * len(own.labels)), build)
    return SearchTrees(keys, above, levels), torch.from_numpy(support)


@helper
def search(
    ranks: Buffer, queries: Buffer, count: int, keys: Buffer, levels: Buffer, column: int
) -> None:
    """Set `ranks` to the number of distinct own scores below each query.

    All queries take a step together, so that their cache misses overlap.
    """
    for query in range(count):
        ranks[query] = 0
    for level in range(levels[column * LEVEL_SLOTS], 0, -1):
        start = levels[column * LEVEL_SLOTS + level]
        for query in range(count):
            node = ranks[query] * LANES
            ranks[query] = node + count_bits(load(keys, start + node) < queries[query])


@kernel
def _count_labels(
    sizes: Buffer, support: Buffer, labels: Buffer, weight: Buffer, rows: int
) -> None:
    for row in range(rows):
        sizes[1 + labels[row]] += 1
        if weight is not None:
            support[1 + labels[row]] += weight[row]


@kernel
def _group_by_class(
    keys: Buffer, weights: Buffer, ends: Buffer, scores: Buffer, labels: Buffer, weight: Buffer,
    rows: int, first_class: int,
) -> None:  # fmt: skip
    for row in range(rows):
        label = labels[row]
        at = ends[1 + label]
        keys[at], weights[at] = scores[row], weight_at(weight, row)
        ends[1 + label] = at + (label >= first_class)


@kernel
def _grow_tree(
    keys: Buffer, above: Buffer, levels: Buffer, column: int, start: int, size: int, weighted: bool
) -> None:
    """Turn sorted scores and their weights into a tree, in place."""
    end = start + 1
    for at in range(start + 1, start + size):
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
