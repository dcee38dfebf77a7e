"""Stored scores, as three parallel lists of tensors, and how to read them in blocks."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import raise_for_batch
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import ScoreBlock

_BLOCK_ELEMENTS = 2**22
_JOINED_ELEMENTS = 2**20


class Chunk(NamedTuple):
    """Scores (..., columns), flat int32 classes, and weights (...), which are empty if unused."""

    scores: Tensor
    labels: Tensor
    weight: Tensor


def checked_chunk(sums: Tensor, batch: Batch, labels: Tensor | None = None) -> Chunk:
    """Check a batch, and return it as a chunk that may share its memory."""
    if labels is None:
        labels = batch.target.new_empty(batch.target.numel(), dtype=torch.int32)
    if not kernels_for(sums).check_scores(sums, batch, labels):
        raise_for_batch(batch)
    return as_chunk(batch, labels)


def as_chunk(batch: Batch, labels: Tensor) -> Chunk:
    weight = no_weight(labels) if batch.weight is None else batch.weight.detach()
    return Chunk(batch.preds.detach(), labels, weight)


def mixed_columns_error() -> ValueError:
    return ValueError(
        "`preds` came as one column in some batches and as two in others, and those cannot be "
        "ranked together. Pass `preds[:, 1]` throughout."
    )


def float_dtype(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    """Return the narrowest float type that holds values of all `dtypes` exactly."""
    floats = {
        dtype if dtype.is_floating_point else torch.float32 if dtype.itemsize < 4 else torch.float64
        for dtype in dtypes
    }
    return functools.reduce(torch.promote_types, floats) if floats else torch.float32


def join(chunks: Sequence[Chunk]) -> Chunk:
    """Copy chunks into a single flat one."""
    dtype = float_dtype(chunk.scores.dtype for chunk in chunks)
    scores = [chunk.scores.flatten(0, -2).to(dtype) for chunk in chunks]
    weight = join_weights(chunks)
    labels = torch.cat([chunk.labels for chunk in chunks])
    return Chunk(torch.cat(scores), labels, no_weight(labels) if weight is None else weight)


def join_weights(chunks: Sequence[Chunk], always: bool = False) -> Tensor | None:
    """Return every row's float64 weight, or None if no chunk has any."""
    if not always and not any(chunk.weight.numel() for chunk in chunks):
        return None
    return torch.cat(
        [
            weight.flatten().double()
            if weight.numel()
            else torch.ones_like(labels, dtype=torch.float64)
            for _, labels, weight in chunks
        ]
    )


def no_weight(like: Tensor) -> Tensor:
    return like.new_empty(0, dtype=torch.float64)


def blocks(chunks: Iterable[Chunk]) -> Iterator[ScoreBlock]:
    """Yield all rows in order, joining small chunks and splitting large ones."""
    pending: list[Chunk] = []
    elements = 0
    for chunk in chunks:
        for piece in _split(chunk):
            if piece.scores.numel() >= _JOINED_ELEMENTS and pending:
                yield as_block(*pending)
                pending, elements = [], 0
            pending.append(piece)
            elements += piece.scores.numel()
            if elements >= _JOINED_ELEMENTS:
                yield as_block(*pending)
                pending, elements = [], 0
    if pending:
        yield as_block(*pending)


def _split(chunk: Chunk) -> Iterator[Chunk]:
    scores, labels, weight = chunk
    if scores.numel() <= _BLOCK_ELEMENTS:
        yield chunk
        return
    step = max(1, _BLOCK_ELEMENTS * len(scores) // scores.numel())
    rows = len(labels) // len(scores)
    for start in range(0, len(scores), step):
        stop = start + step
        yield Chunk(scores[start:stop], labels[start * rows : stop * rows], weight[start:stop])


def as_block(*pieces: Chunk) -> ScoreBlock:
    scores, labels, weight = pieces[0] if len(pieces) == 1 else join(pieces)
    flat_weight = weight.contiguous().view(-1) if weight.numel() else None
    return ScoreBlock(scores.contiguous().flatten(0, -2), labels, flat_weight)
