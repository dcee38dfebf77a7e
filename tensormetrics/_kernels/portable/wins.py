"""Pair wins by binary search in one sorted list of every class's own scores."""

import torch
from torch import Tensor

from tensormetrics._kernels.layout import OwnScores, ScoreBlock

_CODE_BITS = 33


class PairWins:
    """Each own score becomes a key: its class in the high bits, its order in the low ones."""

    def __init__(self, own: OwnScores, columns: int, pooled: bool) -> None:
        self._dtype, self._pooled = own.scores.dtype, pooled
        if self._dtype is torch.float64:
            self._sorted = own.scores.nan_to_num(0.0, torch.inf, -torch.inf).sort().values
        self._keys, order = self._key(own.labels.long(), own.scores).sort()
        device, kept, labels = own.scores.device, own.labels >= 0, own.labels.clamp(min=0)
        weight = kept.double() if own.weight is None else own.weight.where(kept, 0.0)
        self.support = weight.new_zeros(own.classes).index_add_(0, labels, weight)
        self._weighted = own.weight is not None
        if self._weighted:
            shares = (weight / self.support[labels]).nan_to_num_(0.0)
            self._weight_before = torch.nn.functional.pad(shares[order].cumsum(0), (1, 0))

        self._classes = torch.arange(own.classes - columns, own.classes, device=device)
        self._class_ends = self._weight_below((self._classes + 1) << _CODE_BITS)
        groups = 1 if pooled else own.classes
        self.table = torch.zeros(groups, columns, dtype=torch.float64, device=device).T

    def add(self, block: ScoreBlock) -> None:
        labels = block.labels.long()[:, None]
        keys = self._key(self._classes, block.scores.to(self._dtype))
        lost = self._weight_below(keys).add_(self._weight_below(keys.add_(1)))
        wins = self._class_ends.sub(lost, alpha=0.5)
        if block.weight is not None:
            wins *= block.weight.double()[:, None]
        wins.masked_fill_((labels < 0) | (labels == self._classes), 0.0)
        if self._pooled:
            self.table.add_(wins.sum(0)[:, None])
        else:
            self.table.T.index_add_(0, labels[:, 0].clamp(min=0), wins)

    def _weight_below(self, keys: Tensor) -> Tensor:
        position = torch.searchsorted(self._keys, keys)
        return self._weight_before[position] if self._weighted else position.double()

    def _key(self, classes: Tensor, scores: Tensor) -> Tensor:
        if self._dtype is torch.float64:
            # Too wide to share a key with the class, so its rank among own scores stands in.
            code = torch.searchsorted(self._sorted, scores)
            code += torch.searchsorted(self._sorted, scores, right=True)
        else:
            bits = scores.view(torch.int32)
            code = torch.where(bits < 0, -(bits & 0x7FFFFFFF), bits).long().add_(2**31)
        return code.add_(classes, alpha=1 << _CODE_BITS)
