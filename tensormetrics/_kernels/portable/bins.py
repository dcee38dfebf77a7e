"""Histograms of scores."""

import torch
from torch import Tensor

from tensormetrics._kernels.layout import ScoreBlock
from tensormetrics._kernels.portable.counts import row_weight


def bin_indices(scores: Tensor, edges: Tensor) -> Tensor:
    return torch.bucketize(scores.double(), edges)


def add_bin_counts(
    state: Tensor, block: ScoreBlock, edges: Tensor, shape: tuple[int, int, int]
) -> None:
    classes, groups, bins = shape
    labels = block.labels.long()[:, None]
    columns = torch.arange(classes - block.scores.shape[1], classes, device=labels.device)
    group = labels.clamp(min=0) if groups == classes else labels == columns
    cells = bin_indices(block.scores, edges).add_(columns * groups + group, alpha=bins)
    weight = row_weight(block.weight, block.labels >= 0, state)[:, None].expand(cells.shape)
    state.index_add_(0, cells.flatten(), weight.flatten())
