"""Histograms of scores, by looking each up in a search tree over the edges."""

import functools

import torch
from torch import Tensor

from tensormetrics._kernels.cpu.jit import Buffer, kernel
from tensormetrics._kernels.cpu.search_trees import SearchTrees, build_trees, search
from tensormetrics._kernels.cpu.threads import run_spans, task_count
from tensormetrics._kernels.cpu.values import weight_at
from tensormetrics._kernels.cpu.wins import SEARCH_COST, TILE, scratch_for
from tensormetrics._kernels.layout import OwnScores, ScoreBlock


def add_bin_counts(
    state: Tensor, block: ScoreBlock, edges: Tensor, shape: tuple[int, int, int]
) -> None:
    tree, (rows, columns) = _tree_over(edges), block.scores.shape

    def count(task: int, first: int, last: int) -> None:
        queries, ranks, _ = scratch_for(tree)
        _count_bins(
            state, queries, ranks, *tree, *block,
            rows, first, last, columns, *shape,
        )  # fmt: skip

    run_spans(
        columns, min(task_count(SEARCH_COST * rows * columns), torch.get_num_threads()), count
    )


@functools.lru_cache(maxsize=32)
def _tree_over(edges: Tensor) -> SearchTrees:
    return build_trees(OwnScores(edges, torch.zeros_like(edges, dtype=torch.int32), None, 1), 1)[0]


@kernel
def _count_bins(
    state: Buffer, queries: Buffer, ranks: Buffer, keys: Buffer, above: Buffer, levels: Buffer,
    scores: Buffer, labels: Buffer, weight: Buffer,
    rows: int, first_column: int, last_column: int, columns: int,
    classes: int, groups: int, bins: int,
) -> None:  # fmt: skip
    for first in range(0, rows, TILE):
        count = TILE if first + TILE < rows else rows - first
        for column in range(first_column, last_column):
            for query in range(count):
                queries[query] = scores[(first + query) * columns + column]
            search(ranks, queries, count, keys, above, levels, 0)
            own = classes - columns + column
            for query in range(count):
                label = labels[first + query]
                if label >= 0:
                    group = label if groups == classes else int(label == own)
                    cell = (own * groups + group) * bins + ranks[query]
                    state[cell] += weight_at(weight, first + query)
