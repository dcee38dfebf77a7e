"""Pair wins by looking every score up in its column's search tree."""

import threading

import numpy as np
import torch
from torch import Tensor

from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import LANES
from tensormetrics._kernels.cpu.search_trees import LEVEL_SLOTS, SearchTrees, build_trees, search
from tensormetrics._kernels.cpu.threads import add_spans, run_spans, task_count
from tensormetrics._kernels.cpu.values import weight_at
from tensormetrics._kernels.layout import OwnScores, ScoreBlock

TILE = 256
SEARCH_COST = 4  # relative to reading an element
_ROW_SPLIT_COLUMNS = 8 * LANES
_scratch = threading.local()


class PairWins:
    def __init__(self, own: OwnScores, columns: int, pooled: bool) -> None:
        self._trees, self.support = build_trees(own, columns)
        self._first_class = own.classes - columns
        self.table = torch.from_numpy(np.zeros((columns, 1 if pooled else own.classes)))

    def add(self, block: ScoreBlock) -> None:
        rows, columns = block.scores.shape
        work = SEARCH_COST * rows * columns
        if columns <= _ROW_SPLIT_COLUMNS and task_count(work) > 1:
            add_spans(
                self.table, rows, work, lambda t, *span: self._add(t, block, *span, 0, columns)
            )
        else:  # no table for each thread: any threads take different columns
            tasks = min(task_count(work), columns // LANES)
            run_spans(columns, tasks, lambda _, *span: self._add(self.table, block, 0, rows, *span))

    def _add(self, table: Tensor, block: ScoreBlock, *spans: int) -> bool:
        layout = *self.table.shape, self._first_class
        _add_wins(table, *scratch_for(self._trees), *self._trees, *block, *spans, *layout)
        return True


def scratch_for(trees: SearchTrees) -> tuple[Tensor, ...]:
    """Return this thread's room for a tile's queries, their ranks, and the rows they come from."""
    name, rooms = str(trees.keys.dtype), vars(_scratch)
    if name not in rooms:
        indices = torch.from_numpy(np.empty((2, TILE), np.int64))
        rooms[name] = trees.keys.new_empty(TILE), *indices
    return rooms[name]


@helper
def search_rivals(
    queries: Buffer, ranks: Buffer, rivals: Buffer, keys: Buffer, above: Buffer, levels: Buffer,
    scores: Buffer, labels: Buffer, first: int, stop: int, column: int, columns: int, own: int,
) -> int:  # fmt: skip
    """Look up one column of a tile's rows that are not of class `own`, and return how many."""
    if not levels[column * LEVEL_SLOTS]:
        return 0
    count = 0
    for row in range(first, first + TILE if first + TILE < stop else stop):
        queries[count], rivals[count] = scores[row * columns + column], row
        count += (labels[row] >= 0) & (labels[row] != own)
    search(ranks, queries, count, keys, above, levels, column)
    return count


@kernel
def _add_wins(
    table: Buffer, queries: Buffer, ranks: Buffer, rivals: Buffer,
    keys: Buffer, above: Buffer, levels: Buffer,
    scores: Buffer, labels: Buffer, weight: Buffer,
    start: int, stop: int, first_column: int, last_column: int,
    columns: int, groups: int, first_class: int,
) -> None:  # fmt: skip
    step = 1 if groups > 1 else 0
    for first in range(start, stop, TILE):
        for column in range(first_column, last_column):
            count = search_rivals(
                queries, ranks, rivals, keys, above, levels,
                scores, labels, first, stop, column, columns, first_class + column,
            )  # fmt: skip
            lowest = levels[column * LEVEL_SLOTS + 1]
            for query in range(count):
                row, at = rivals[query], lowest + ranks[query]
                wins = (above[at] + above[at + (keys[at] == queries[query])]) * 0.5
                table[column * groups + labels[row] * step] += wins * weight_at(weight, row)
