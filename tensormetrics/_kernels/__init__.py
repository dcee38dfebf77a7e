"""The primitives, which know no metric's name. Each exists twice, with one contract.

`portable` is batched torch ops for any device; `cpu` is fused Numba loops.

A primitive that takes a `Batch` checks its values, and returns whether it took the batch. If not,
it has changed nothing. Where values cannot be looked at (see `faults.raises_at_once`) it always
takes the batch, and counts a bad one in the last `FAULT_KINDS` entries of `state`.
"""

import functools
import os
from typing import Protocol

import torch
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels import portable
from tensormetrics._kernels.layout import OwnScores, Placements, ScoreBlock, Wins

PORTABLE_ONLY = os.environ.get("TENSORMETRICS_PORTABLE", "0") not in ("", "0")


class Kernels(Protocol):
    def add_class_counts(self, state: Tensor, batch: Batch, pairs: bool) -> bool:
        """Add rows of hits, misses and false alarms by class; with `pairs`, a C x C table."""

    def add_set_overlaps(self, state: Tensor, batch: Batch) -> bool:
        """Add the sums that `layout.Overlaps` lists."""

    def add_label_counts(self, state: Tensor, batch: Batch) -> bool:
        """Add rows of hits, misses and false alarms by label."""

    def check_scores(self, state: Tensor, batch: Batch, labels: Tensor) -> bool:
        """Fill int32 `labels` with each row's class, or -1 where it is ignored."""

    def log_odds(self, logits: Tensor) -> Tensor:
        """Return each logit less the log of the mean exponential of the others in its row.

        The result is rounded to float32, and is the same whatever the order of the others.
        """

    def own_scores(self, block: ScoreBlock, out: Tensor) -> None:
        """Fill `out` with each row's score for its own class."""

    def pair_wins(self, own: OwnScores, columns: int, pooled: bool) -> Wins:
        """Prepare to count how often own-class scores beat the other scores in their column."""

    def placements(self, own: OwnScores, shares: Tensor) -> Placements:
        """Prepare to find each sample's part in those wins."""

    def add_bin_counts(
        self, state: Tensor, block: ScoreBlock, edges: Tensor, shape: tuple[int, int, int]
    ) -> None:
        """Add checked rows to histograms of shape (columns, groups, bins).

        A score's bin is the number of `edges` below it. Its group is its row's class; or, with
        fewer groups than classes, 1 for the column's own class and 0 for the rest.
        """


def kernels_for(tensor: Tensor) -> Kernels:
    return _cpu_kernels() if is_tuned(tensor) else portable


def is_tuned(tensor: Tensor) -> bool:
    return tensor.is_cpu and not PORTABLE_ONLY and not torch.compiler.is_compiling()


@functools.cache
def _cpu_kernels() -> Kernels:
    from tensormetrics._kernels import cpu  # Numba is slow to import, and a GPU never needs it

    return cpu
