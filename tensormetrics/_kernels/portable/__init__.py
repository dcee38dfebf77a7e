"""The primitives as batched torch ops: any device, fixed shapes, no host sync."""

from tensormetrics._kernels.portable.bins import add_bin_counts
from tensormetrics._kernels.portable.counts import (
    add_class_counts,
    add_label_counts,
    add_set_overlaps,
)
from tensormetrics._kernels.portable.placements import Placements as placements
from tensormetrics._kernels.portable.scores import check_scores, log_odds, own_scores
from tensormetrics._kernels.portable.wins import PairWins as pair_wins

__all__ = [
    "add_bin_counts",
    "add_class_counts",
    "add_label_counts",
    "add_set_overlaps",
    "check_scores",
    "log_odds",
    "own_scores",
    "pair_wins",
    "placements",
]
