"""Pair wins by binary search in one sorted list of every class's own scores."""

import torch
from torch import Tensor

from tensormetrics._kernels.layout import OwnScores, ScoreBlock
from tensormetrics._kernels.portable.scatter import add_rows

_CODE_BITS = 33


class SortedScores:
    """Each own score becomes a key: its class in the high bits, its order in the low ones."""

    def __init__(self, own: OwnScores, columns: int) -> None:
        self.dtype = own.scores.dtype
        if self.dtype is torch.float64:
            self._sorted = own.scores.nan_to_num(0.0, torch.inf, -torch.inf).sort().values
        self.keys, order = self.key(own.labels.long(), own.scores).sort()
        device, kept, labels = own.scores.device, own.labels >= 0, own.labels.clamp(min=0)
        weight = kept.double() if own.weight is None else own.weight.where(kept, 0.0)
        self.support = weight.new_zeros(own.classes)
        add_rows(self.support, labels, weight)
        self.weighted = own.weight is not None
        if self.weighted:
            shares = (weight / self.support[labels]).nan_to_num_(0.0)
            self._weight_before = torch.nn.functional.pad(shares[order].cumsum(0), (1, 0))
        self.classes = torch.arange(own.classes - columns, own.classes, device=device)
        ends = torch.searchsorted(self.keys, (self.classes + 1) << _CODE_BITS)
        self._class_ends = self._weight_below(ends)

    def look_up(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weight of own scores that beat each score, and the span of its ties."""
        keys = self.key(self.classes, scores)
        first, last = (torch.searchsorted(self.keys, keys, right=side) for side in (False, True))
        lost = self._weight_below(first).add_(self._weight_before[last] if self.weighted else last)
        return torch.sub(self._class_ends, lost, alpha=0.5, out=lost), first, last

    def is_no_rival(self, labels: Tensor) -> Tensor:
        return (labels < 0) | (labels == self.classes)

    def key(self, classes: Tensor, scores: Tensor) -> Tensor:
        scores = scores.to(self.dtype)
        if self.dtype is torch.float64:
            # Too wide to share a key with the class, so its rank among own scores stands in.
            code = torch.searchsorted(self._sorted, scores)
            code += torch.searchsorted(self._sorted, scores, right=True)
            return code.add_(classes, alpha=1 << _CODE_BITS)
        bits = scores.view(torch.int32)
        return (bits & 0x7FFFFFFF).mul_(bits.sign()) + (classes << _CODE_BITS).add_(2**31)

    def _weight_below(self, position: Tensor) -> Tensor:
        return self._weight_before[position] if self.weighted else position.double()


class PairWins:
    def __init__(self, own: OwnScores, columns: int, pooled: bool) -> None:
        self._own = SortedScores(own, columns)
        self.support = self._own.support
        self.table = self.support.new_zeros(1 if pooled else own.classes, columns).T

    def add(self, block: ScoreBlock) -> None:
        labels, (wins, _, _) = block.labels.long()[:, None], self._own.look_up(block.scores)
        if block.weight is not None:
            wins *= block.weight.double()[:, None]
        wins.masked_fill_(self._own.is_no_rival(labels), 0.0)
        add_rows(self.table.T, labels[:, 0].clamp(min=0), wins)
