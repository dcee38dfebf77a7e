"""The statistic of exact AUC: every score, kept as it came."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tensormetrics._formulas.pairs import Ranking
from tensormetrics._inputs.arrays import CPU, FLOAT_DTYPES
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import FAULT_KINDS, raise_if_counted
from tensormetrics._inputs.options import check_pair_table_fits
from tensormetrics._inputs.readers import ScoreReader
from tensormetrics._inputs.sources import Source
from tensormetrics._statistics.base import State, Statistic, check_not_cast
from tensormetrics._statistics.chunks import (
    Chunk,
    as_chunk,
    checked_chunk,
    float_dtype,
    join,
    join_weights,
    mixed_columns_error,
    no_weight,
)
from tensormetrics._statistics.peers import Peers
from tensormetrics._statistics.ranking import rank
from tensormetrics._statistics.rows import Rows

# A run of small chunks is joined, so that the lists stay short however many batches come.
_SMALL_ELEMENTS = 2**16
_SMALL_RUN = 64


class Scores(Statistic):
    """Scores with their classes and weights. `pooled` asks for one-vs-rest instead of pairs."""

    kind = "scores"
    fields = ("sums", "scores", "labels", "weights")
    is_traceable = False

    def __init__(self, reader: ScoreReader, pooled: bool) -> None:
        if not pooled:
            check_pair_table_fits(reader.size)
        super().__init__(reader, 0)
        self.pooled = pooled

    def empty(self) -> State:
        return self._zeros(), [], [], []

    def add(self, state: State, batch: Batch) -> None:
        self._append(state, _copy(checked_chunk(state[0], batch), batch.ignore is not None))

    def step(self, state: State, batch: Batch, in_place: bool) -> tuple[State, Ranking, Tensor]:
        bad = self._zeros()
        chunk = _copy(checked_chunk(bad, batch), batch.ignore is not None)
        state = state if in_place else self.copy(state)
        self._append(state, chunk)
        state[0].add_(bad)
        return state, rank(self._rows([chunk]), self.pooled), bad

    def merge(self, state: State, other: State) -> State:
        merged = self.copy(state)
        merged[0].add_(other[0])
        for chunk in _chunks(other):
            self._append(merged, chunk)
        return merged

    def gather(self, state: State, peers: Peers) -> State:
        sums, chunks, weighted = self._agree(state, peers)
        scores, labels, _ = join(chunks)
        weight = join_weights(chunks, weighted)
        scores, labels = peers.concatenate(scores, labels)
        weights = [no_weight(labels)] if weight is None else peers.concatenate(weight)
        return (sums, [scores], [labels], weights) if len(labels) else (sums, [], [], [])

    def summarise(self, state: State) -> Ranking:
        return rank(self._rows(_chunks(state)), self.pooled)

    def conclude(self, state: State, peers: Peers | None) -> Ranking:
        return rank(self.rows_in(state, peers), self.pooled)

    def summarise_source(self, source: Source) -> Ranking:
        return rank(self.rows_of(source), self.pooled)

    def rows_in(self, state: State, peers: Peers | None) -> Rows:
        """Return this rank's rows, and raise on every rank if one has counted a bad batch."""
        if peers is not None and peers.has_custom_gather:
            state, peers = self.gather(state, peers), None
        sums, chunks, weighted = state[0], _chunks(state), False
        if peers is not None:
            sums, chunks, weighted = self._agree(state, peers)
        self.raise_for_faults(sums)
        return self._rows(chunks, weighted, peers)

    def rows_of(self, source: Source) -> Rows:
        """Return rows that are read from `source` on each pass, and checked on the first."""
        first = source.batch(self.reader)
        if first is None:
            return self._rows([])
        sums, checked = self._zeros(), 0
        if source.is_one_block:
            chunk = checked_chunk(sums, first)
            raise_if_counted(sums, first)
            return self._rows([chunk])
        labels = sums.new_empty(math.prod(source.target.shape), dtype=torch.int32)
        samples, weighted = [first.preds[:0].clone()], first.weight is not None

        def read() -> Iterator[Chunk]:
            nonlocal checked
            done = 0
            for batch in source.batches(self.reader):
                part = labels[done : (done := done + batch.target.numel())]
                if done > checked:
                    checked_chunk(sums, batch, part)
                    raise_if_counted(sums, batch)
                    checked = done
                yield as_chunk(batch, part)

        return Rows(read, labels, samples, weighted, self.reader)

    def _rows(
        self, chunks: list[Chunk], weighted: bool = False, peers: Peers | None = None
    ) -> Rows:
        chunks = chunks or [self._no_rows()]
        labels = chunks[0].labels if len(chunks) == 1 else torch.cat([c.labels for c in chunks])
        weighted = weighted or any(chunk.weight.numel() for chunk in chunks)
        samples = [chunk.scores for chunk in chunks]
        return Rows(lambda: chunks, labels, samples, weighted, self.reader, peers)

    def pack(self, state: State) -> list[Tensor]:
        return [*super().pack(state), *join(_chunks(state) or [self._no_rows()])]

    def unpack(self, values: list[Any]) -> State:
        state: State = (*super().unpack(values), [], [], [])
        lists = [value if isinstance(value, list) else [value] for value in values[1:]]
        if any(len(scores) for scores in lists[0]):
            check_not_cast(values[0])  # the scores were rounded with it
        for chunk in map(Chunk._make, zip(*lists, strict=True)):
            self._check_chunk(chunk)
            self._append(state, _copy(chunk._replace(labels=chunk.labels.clone()), False))
        return self.place(state)

    def place(self, state: State) -> State:
        device = self._storage_device()
        if any(field and field[0].device != device for field in state[1:]):
            state = (state[0], *([tensor.to(device) for tensor in field] for field in state[1:]))
        return super().place(state)

    def _storage_device(self) -> torch.device:
        return CPU if self.on_cpu else self.reader.device

    def _no_rows(self, columns: int = 0, dtype: torch.dtype = torch.float32) -> Chunk:
        shape = 0, columns or self.reader.size
        scores = torch.empty(shape, dtype=dtype, device=self._storage_device())
        return Chunk(scores, scores.new_empty(0, dtype=torch.int32), no_weight(scores))

    def _append(self, state: State, chunk: Chunk) -> None:
        stored = state[1]
        if not chunk.labels.numel():
            return
        if stored and stored[0].shape[-1] != chunk.scores.shape[-1]:
            raise mixed_columns_error()
        if self.on_cpu:
            chunk = Chunk(*(tensor.cpu() for tensor in chunk))
        run = slice(-_SMALL_RUN, None)
        if len(stored) >= _SMALL_RUN and all(s.numel() < _SMALL_ELEMENTS for s in stored[run]):
            joined = join(list(map(Chunk, *(field[run] for field in state[1:]))))
            for field, tensor in zip(state[1:], joined, strict=True):
                field[run] = [tensor]
        for field, tensor in zip(state[1:], chunk, strict=True):
            field.append(tensor)

    def _agree(self, state: State, peers: Peers) -> tuple[Tensor, list[Chunk], bool]:
        """Return all ranks' sums, this rank's chunks, and whether any rank has weights.

        The chunks start with an empty one, of the shape and dtype that suit every rank.
        """
        chunks, size = _chunks(state), self.reader.size
        dtypes, columns = {c.scores.dtype for c in chunks}, {c.scores.shape[-1] for c in chunks}
        facts = [any(c.weight.numel() for c in chunks), 1 in columns, size in columns]
        facts += [dtype in dtypes for dtype in FLOAT_DTYPES]
        total = peers.total(torch.cat([state[0], state[0].new_tensor(facts)]))
        weighted, one_column, all_columns, *used = total[FAULT_KINDS:].tolist()
        if one_column and all_columns:
            raise mixed_columns_error()
        dtype = float_dtype(d for d, count in zip(FLOAT_DTYPES, used, strict=True) if count)
        header = self._no_rows(1 if one_column else size, dtype)
        return total[:FAULT_KINDS], [header, *chunks], weighted > 0

    def _check_chunk(self, chunk: Chunk) -> None:
        scores, labels, weight = chunk
        size = self.reader.size
        if not (
            all(isinstance(tensor, Tensor) for tensor in chunk)
            and scores.shape[1:] in ((size,), (1,) if size == 2 else (size,))
            and scores.dtype in FLOAT_DTYPES
            and labels.shape == scores.shape[:1]
            and labels.dtype is torch.int32
            and weight.shape in (labels.shape, (0,))
            and not ((labels < -1) | (labels >= size)).any()
        ):
            raise ValueError(
                f"The state must hold float scores (N, {size}), int32 classes (N,) below {size}, "
                "and N weights or none."
            )


def _chunks(state: State) -> list[Chunk]:
    return list(map(Chunk, *state[1:]))


def _copy(chunk: Chunk, drop_ignored: bool) -> Chunk:
    """Return a flat chunk with its own copy of the scores and weights."""
    scores, labels, weight = chunk
    dtype = scores.dtype if scores.is_floating_point() else float_dtype([scores.dtype])
    scores = scores.to(dtype, copy=True, memory_format=torch.contiguous_format).flatten(0, -2)
    if weight.numel():
        weight = weight.to(torch.float64, copy=True).flatten().contiguous()
    if drop_ignored and labels.is_cpu:  # on a GPU that would take a host sync
        kept = labels >= 0
        return Chunk(scores[kept], labels[kept], weight[kept] if weight.numel() else weight)
    return Chunk(scores, labels, weight)
