"""The scores to rank, in blocks, as often as they are needed."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from tensormetrics._inputs.readers import Reader
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import OwnScores, ScoreBlock
from tensormetrics._statistics.chunks import Chunk, blocks, float_dtype
from tensormetrics._statistics.peers import Peers

# Up to this many log-odds are kept for later passes. The rest are computed again.
_KEPT_LOG_ODDS = 12 * 2**20


class Rows:
    """`read` starts a pass over the chunks, whose classes are all in `labels` once it has ended.

    `samples` have the width and the dtypes of the scores on any rank, and `weighted` says that
    some rank has weights.
    """

    def __init__(
        self,
        read: Callable[[], Iterable[Chunk]],
        labels: Tensor,
        samples: list[Tensor],
        weighted: bool,
        reader: Reader,
        peers: Peers | None = None,
    ) -> None:
        self.labels, self.classes, self.peers = labels, reader.size, peers
        self.columns, self.kernels = samples[0].shape[-1], kernels_for(labels)
        self._read, self._weighted = read, weighted
        self._from_logits = needs_log_odds(reader, self.columns)
        stored = [] if self._from_logits else [sample.dtype for sample in samples]
        self._dtype = float_dtype([torch.float32, *stored])
        self._kept: list[Tensor] = []
        self._only_block: ScoreBlock | None = None  # holds all rows, so later passes reuse it

    def __iter__(self) -> Iterator[ScoreBlock]:
        if self._only_block is not None:
            return iter([self._only_block])
        filled = blocks(chunk for chunk in self._read() if chunk.labels.numel())
        return self._log_odds(filled) if self._from_logits else filled

    def own_scores(self) -> OwnScores:
        """Return the own-class scores of this rank's rows."""
        labels, done = self.labels, 0
        scores = torch.empty_like(labels, dtype=self._dtype)
        weight = torch.ones_like(labels, dtype=torch.float64) if self._weighted else None
        for block in self:
            rows = slice(done, done := done + block.labels.numel())
            if block.labels.numel() == labels.numel():
                self._only_block = block
            self.kernels.own_scores(block, scores[rows])
            if weight is not None and block.weight is not None:
                weight[rows] = block.weight
        return OwnScores(scores, labels, weight, self.classes)

    def of_all_ranks(self, own: OwnScores) -> OwnScores:
        if self.peers is None:
            return own
        parts = [own.scores, own.labels] + ([] if own.weight is None else [own.weight])
        scores, labels, *weight = self.peers.concatenate(*parts)
        return OwnScores(scores, labels, weight[0] if weight else None, own.classes)

    def total(self, tensor: Tensor) -> Tensor:
        return tensor if self.peers is None else self.peers.total(tensor)

    def _log_odds(self, logit_blocks: Iterable[ScoreBlock]) -> Iterator[ScoreBlock]:
        elements = 0
        for index, (logits, labels, weight) in enumerate(logit_blocks):
            elements += logits.numel()
            if index < len(self._kept):
                scores = self._kept[index]
            else:
                scores = self.kernels.log_odds(logits)
                if elements <= _KEPT_LOG_ODDS:
                    self._kept.append(scores)
            yield ScoreBlock(scores, labels, weight)


def needs_log_odds(reader: Reader, columns: int) -> bool:
    return reader.input_format == "logits" and columns > 1
