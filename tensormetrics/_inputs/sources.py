"""One whole set of predictions, read a block at a time, so that it need not fit in memory."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from tensormetrics._inputs.arrays import ArrayLike, as_numpy, as_tensor, device_of
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.readers import Reader

_BLOCK_ELEMENTS = 2**22
_UNFUSED_SPLIT = 8


class Source:
    """`preds` and `target` as tensors or NumPy arrays. A large one is never converted whole."""

    def __init__(
        self,
        preds: ArrayLike,
        target: ArrayLike,
        weight: ArrayLike | None = None,
        progress: bool = False,
    ) -> None:
        self.device, self.progress = device_of(preds, target, weight), progress
        self.preds, self.target = self._hold(preds, "preds"), self._hold(target, "target")
        self.weight = None if weight is None else self._hold(weight, "sample_weight")
        self._passes = 0

        shape = self.preds.shape
        self.samples = shape[0] if shape else 1
        self._step = max(1, _BLOCK_ELEMENTS // max(1, math.prod(shape[1:])))
        if self.samples > self._step and not all(
            array is None or array.shape[:1] == shape[:1] for array in (self.target, self.weight)
        ):
            self._step = self.samples  # unsplit, so that the reader refuses it

    def blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield `preds` and `target` as tensors."""
        for start in range(0, self.samples, self._step):
            preds, target, _ = self._rows(start)
            yield as_tensor(preds, "preds", self.device), as_tensor(target, "target", self.device)

    @property
    def is_one_block(self) -> bool:
        return self.samples <= self._step and not self.progress

    def batches(self, reader: Reader) -> Iterator[Batch]:
        """Make one pass, with a progress bar if that was asked for."""
        starts: Any = range(0, max(1, self.samples), self._step)
        if self.progress:
            starts = self._with_bar(starts)
        for start in starts:
            if (batch := self.batch(reader, start)) is not None:
                yield batch

    def batch(self, reader: Reader, start: int = 0) -> Batch | None:
        try:
            batch = reader.read(*self._rows(start))
        except ValueError:
            if self.samples <= self._step:
                raise
            batch = None
        if batch is None:  # fails again, but names the shapes that the caller knows
            return reader.read(self.preds, self.target, self.weight)
        return batch._replace(start=start) if start else batch

    def _hold(self, values: ArrayLike, name: str) -> Any:
        if not isinstance(values, Tensor):
            return as_numpy(values, name)
        return values.to_dense() if values.layout is not torch.strided else values

    def _rows(self, start: int) -> tuple[Any, Any, Any]:
        if self.samples <= self._step:
            return self.preds, self.target, self.weight
        rows = slice(start, start + self._step)
        return (
            self.preds[rows],
            self.target[rows],
            None if self.weight is None else self.weight[rows],
        )

    def _with_bar(self, starts: range) -> Iterator[int]:
        from tqdm.auto import tqdm

        self._passes += 1
        with tqdm(
            total=self.samples, desc=f"pass {self._passes}", unit="row", unit_scale=True
        ) as bar:
            for start in starts:
                yield start
                bar.update(min(self._step, self.samples - start))


def in_step(sources: Sequence[Source], reader: Reader) -> Iterator[tuple[Batch, ...]]:
    """Yield the same rows of each source, few enough for unfused torch ops to work on."""
    copies = [copy.copy(source) for source in sources]
    step = max(1, min(source._step for source in sources) // _UNFUSED_SPLIT)
    for source in copies:
        source._step = step
    return zip(*(source.batches(reader) for source in copies), strict=True)
