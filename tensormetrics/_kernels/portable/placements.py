"""Each sample's part in the pair wins, from the sorted list of own scores."""

import torch
from torch import Tensor

from tensormetrics._kernels.layout import OwnScores, ScoreBlock
from tensormetrics._kernels.portable.counts import row_weight
from tensormetrics._kernels.portable.wins import SortedScores


class Placements:
    def __init__(self, own: OwnScores, shares: Tensor) -> None:
        self._own, self._shares = SortedScores(own, len(shares)), shares.T
        self.support = self._own.support
        self.beaten = self.support.new_zeros(len(own.scores) + 1)

    def as_rival(self, block: ScoreBlock) -> Tensor:
        own, classes = self._own, block.labels.long().clamp(min=0)
        wins, first, last = own.look_up(block.scores)
        if not own.weighted:
            wins /= self.support[own.classes].clamp(min=1)
        shares = self._shares[classes].masked_fill_(own.is_no_rival(block.labels[:, None]), 0.0)
        weight = row_weight(block.weight, block.labels >= 0, shares) / self.support[classes]
        halves = (shares * weight.nan_to_num_(0.0)[:, None] / 2).flatten()
        self.beaten.index_add_(0, first.flatten(), halves).index_add_(0, last.flatten(), halves)
        return wins.mul_(shares).sum(1)

    def as_owner(self, scores: Tensor, labels: Tensor, beaten: Tensor) -> Tensor:
        own = self._own
        places = beaten[torch.searchsorted(own.keys, own.key(labels.long(), scores))]
        return places.where(labels >= own.classes[0], 0.0)
