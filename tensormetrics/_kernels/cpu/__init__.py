"""The primitives as fused, threaded Numba loops, for tensors on the CPU."""

from tensormetrics._kernels.cpu.bins import add_bin_counts
from tensormetrics._kernels.cpu.class_counts import add_class_counts
from tensormetrics._kernels.cpu.log_odds import log_odds
from tensormetrics._kernels.cpu.placements import Placements as placements
from tensormetrics._kernels.cpu.scores import check_scores, own_scores
from tensormetrics._kernels.cpu.set_overlaps import add_label_counts, add_set_overlaps
from tensormetrics._kernels.cpu.wins import PairWins as pair_wins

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
