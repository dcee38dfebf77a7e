"""Each sample's part in the pair wins, from the search trees."""

import numpy as np
import torch
from torch import Tensor

from tensormetrics._kernels.cpu.jit import Buffer, kernel
from tensormetrics._kernels.cpu.search_trees import LEVEL_SLOTS, build_trees, search
from tensormetrics._kernels.cpu.threads import add_spans, run_spans, task_count
from tensormetrics._kernels.cpu.values import weight_at
from tensormetrics._kernels.cpu.wins import SEARCH_COST, TILE, scratch_for, search_rivals
from tensormetrics._kernels.layout import OwnScores, ScoreBlock


class Placements:
    def __init__(self, own: OwnScores, shares: Tensor) -> None:
        self._trees, self.support = build_trees(own, len(shares))
        self._shares = shares.contiguous()
        self.beaten = torch.from_numpy(np.zeros(len(self._trees.keys)))

    def as_rival(self, block: ScoreBlock) -> Tensor:
        rows, columns = block.scores.shape
        places = torch.from_numpy(np.zeros(rows))

        def place(partial: Tensor, first: int, last: int) -> bool:
            _place_rivals(
                partial, self.beaten, self._shares, self.support,
                *scratch_for(self._trees), *self._trees, *block,
                rows, first, last, *self._shares.shape,
            )  # fmt: skip
            return True

        # Threads take different columns, and so different parts of `beaten`.
        add_spans(places, columns, SEARCH_COST * rows * columns, place)
        return places

    def as_owner(self, scores: Tensor, labels: Tensor, beaten: Tensor) -> Tensor:
        places, (keys, _, levels) = torch.from_numpy(np.zeros(len(labels))), self._trees
        first_class = self._shares.shape[1] - self._shares.shape[0]

        def place(task: int, start: int, stop: int) -> None:
            query, rank, _ = scratch_for(self._trees)
            _place_owners(
                places, query, rank, beaten, keys, levels, scores, labels, start, stop, first_class
            )

        run_spans(len(labels), task_count(SEARCH_COST * len(labels)), place)
        return places


@kernel
def _place_rivals(
    places: Buffer, beaten: Buffer, shares: Buffer, support: Buffer,
    queries: Buffer, ranks: Buffer, rivals: Buffer, keys: Buffer, above: Buffer, levels: Buffer,
    scores: Buffer, labels: Buffer, weight: Buffer,
    rows: int, first_column: int, last_column: int, columns: int, classes: int,
) -> None:  # fmt: skip
    for first in range(0, rows, TILE):
        for column in range(first_column, last_column):
            count = search_rivals(
                queries, ranks, rivals, keys, above, levels,
                scores, labels, first, rows, column, columns, classes - columns + column,
            )  # fmt: skip
            lowest = levels[column * LEVEL_SLOTS + 1]
            for query in range(count):
                row, at = rivals[query], lowest + ranks[query]
                past = at + (keys[at] == queries[query])
                share = shares[column * classes + labels[row]] * 0.5
                if share:
                    places[row] += share * (above[at] + above[past]) / above[lowest]
                    half = share * weight_at(weight, row) / support[labels[row]]
                    beaten[at] += half
                    beaten[past] += half


@kernel
def _place_owners(
    places: Buffer, query: Buffer, rank: Buffer, beaten: Buffer, keys: Buffer, levels: Buffer,
    scores: Buffer, labels: Buffer, start: int, stop: int, first_class: int,
) -> None:  # fmt: skip
    for row in range(start, stop):
        column = labels[row] - first_class
        if column >= 0:
            query[0] = scores[row]
            search(rank, query, 1, keys, beaten, levels, column)
            places[row] = beaten[levels[column * LEVEL_SLOTS + 1] + rank[0]]
