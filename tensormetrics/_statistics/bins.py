"""The statistic of binned AUC: histograms of the scores, on a grid that never changes."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tensormetrics._formulas.pairs import Ranking, binned_chances
from tensormetrics._inputs import faults
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.grids import bin_edges
from tensormetrics._inputs.options import check_bins
from tensormetrics._inputs.readers import ScoreReader
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import ScoreBlock
from tensormetrics._kernels.portable.bins import bin_indices
from tensormetrics._statistics.base import State, Statistic, formula_array
from tensormetrics._statistics.chunks import Chunk, as_block, checked_chunk, mixed_columns_error
from tensormetrics._statistics.peers import Peers
from tensormetrics._statistics.ranking import rank
from tensormetrics._statistics.rows import Rows, needs_log_odds

_BLOCK_ELEMENTS = 2**22
_RANKING_COST = 8  # of one score, relative to that of one histogram cell


class BinCounts(Statistic):
    """For each column, a histogram for each class; `pooled`, for its own class and for the rest."""

    kind = "bin_counts"

    def __init__(self, reader: ScoreReader, pooled: bool, bins: int) -> None:
        groups = 2 if pooled else reader.size
        self.shape = reader.size, groups, check_bins(bins, reader.size * groups)
        self.pooled = pooled
        super().__init__(reader, math.prod(self.shape))
        self._order_reader = ScoreReader(reader.size, "raw", None)
        self.move(reader.device)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"bins": self.shape[2], "histograms": self.shape[1]}

    def move(self, device: torch.device) -> None:
        super().move(device)
        self._edges = bin_edges(self.shape[2], self.reader.input_format, self.reader.size, device)

    def add(self, state: State, batch: Batch) -> None:
        for block in self._checked_blocks(state[0], batch):
            kernels_for(state[0]).add_bin_counts(state[0], block, self._edges, self.shape)

    def step(self, state: State, batch: Batch, in_place: bool) -> tuple[State, Ranking, Tensor]:
        """Rank a small batch's bin numbers, which gives the same value as its histograms."""
        is_large = batch.preds.numel() > min(self.length // _RANKING_COST, _BLOCK_ELEMENTS)
        if torch.compiler.is_compiling() or is_large or not in_place:
            return super().step(state, batch, in_place)
        bad = state[0].new_zeros(faults.FAULT_KINDS)
        (block,) = self._checked_blocks(bad, batch)
        kernels_for(bad).add_bin_counts(state[0], block, self._edges, self.shape)
        state[0][-faults.FAULT_KINDS :].add_(bad)
        weight = bad[:0] if block.weight is None else block.weight
        chunk = Chunk(bin_indices(block.scores, self._edges).float(), block.labels, weight)
        rows = Rows(
            lambda: [chunk], block.labels, [chunk.scores], len(weight) > 0, self._order_reader
        )
        return state, rank(rows, self.pooled), bad

    def summarise(self, state: State) -> Ranking:
        return binned_chances(formula_array(self._histograms(state)), self.pooled)

    def conclude(self, state: State, peers: Peers | None) -> Ranking:
        state = state if peers is None else self.gather(state, peers)
        if self.reader.size == 2 and not state[0].is_meta:
            negative, positive = self._histograms(state).sum((1, 2)).tolist()
            if negative and not math.isclose(negative, positive):
                raise mixed_columns_error()
        return super().conclude(state, None)

    def _histograms(self, state: State) -> Tensor:
        return state[0][: -faults.FAULT_KINDS].view(self.shape)

    def _checked_blocks(self, sums: Tensor, batch: Batch) -> Iterator[ScoreBlock]:
        """Check the whole batch, and only then yield its scores."""
        pieces = [batch] if torch.compiler.is_compiling() else batch.split(_BLOCK_ELEMENTS)
        for chunk in [checked_chunk(sums, piece) for piece in pieces]:
            block = as_block(chunk)
            if needs_log_odds(self.reader, block.scores.shape[1]):
                block = block._replace(scores=kernels_for(sums).log_odds(block.scores))
            yield block
