"""From stored scores to the chance that one class outscores another.

Once every sample's own-class score is known, wins add up over any blocks of rows. So the same two
passes serve a batch, a file larger than memory, and ranks that never see each other's rows.
"""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from tensormetrics._formulas.pairs import Ranking, win_chances
from tensormetrics._inputs.readers import Reader
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import OwnScores, ScoreBlock
from tensormetrics._statistics.base import formula_array
from tensormetrics._statistics.chunks import Chunk, blocks, float_dtype, join_weights
from tensormetrics._statistics.peers import Peers

# Up to this many log-odds are kept for the second pass. The rest are computed again.
_KEPT_LOG_ODDS = 20 * 2**20


def rank(
    chunks: list[Chunk],
    reader: Reader,
    pooled: bool,
    peers: Peers | None = None,
    weighted: bool = False,
) -> Ranking:
    """Rank `chunks`, with those of `peers`; `weighted` says that some rank has weights."""
    sample = chunks[0].scores
    kernels, columns = kernels_for(sample), sample.shape[-1]
    rows = _Rows(chunks, reader.input_format == "logits" and columns > 1)
    own = _own_scores(rows, reader.size, weighted)
    weighted = own.weight is not None
    if peers is not None:
        weight = None if own.weight is None else peers.concatenate(own.weight)
        own = OwnScores(
            peers.concatenate(own.scores), peers.concatenate(own.labels), weight, reader.size
        )

    wins = kernels.pair_wins(own, columns, pooled)
    del own
    for block in rows:
        wins.add(block)
    table = wins.table if peers is None else peers.total(wins.table)
    return win_chances(formula_array(table), formula_array(wins.support), weighted)


class _Rows:
    """The scores to rank, in blocks, as often as they are needed."""

    def __init__(self, chunks: list[Chunk], from_logits: bool) -> None:
        self.chunks = chunks
        stored = [] if from_logits else [chunk.scores.dtype for chunk in chunks]
        self.dtype = float_dtype([torch.float32, *stored])
        self._from_logits = from_logits
        self._kept: list[Tensor] = []

    def __iter__(self) -> Iterator[ScoreBlock]:
        filled = blocks(chunk for chunk in self.chunks if chunk.labels.numel())
        return self._log_odds(filled) if self._from_logits else filled

    def _log_odds(self, logit_blocks: Iterable[ScoreBlock]) -> Iterator[ScoreBlock]:
        elements = 0
        for index, (logits, labels, weight) in enumerate(logit_blocks):
            elements += logits.numel()
            if index < len(self._kept):
                scores = self._kept[index]
            else:
                scores = kernels_for(logits).log_odds(logits)
                if elements <= _KEPT_LOG_ODDS:
                    self._kept.append(scores)
            yield ScoreBlock(scores, labels, weight)


def _own_scores(rows: _Rows, classes: int, weighted: bool) -> OwnScores:
    chunks = rows.chunks
    labels = chunks[0].labels if len(chunks) == 1 else torch.cat([c.labels for c in chunks])
    scores, done = torch.empty_like(labels, dtype=rows.dtype), 0
    for block in rows:
        count = block.labels.numel()
        kernels_for(scores).own_scores(block, scores[done : done + count])
        done += count
    return OwnScores(scores, labels, join_weights(chunks, weighted), classes)
