"""What the kernels receive: tensors of checked shape, and the rule for reading them."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

# How `preds` names a class.
LABELS = 0  # it is the class
CUT = 1  # class 1 when above `cut`
COLUMNS = 2  # a last axis holds one score for each class


class Rule(NamedTuple):
    """How to read predictions of one dtype, and the range in which scores are valid."""

    form: int
    low: float
    high: float
    cut: float | Tensor = 0.0


class Batch(NamedTuple):
    """One batch. Its values are not checked yet: the kernels do that as they read them.

    `preds` has the shape of `target`, plus a last axis under `COLUMNS`. `weight` has the shape
    of `target`, less the last axis for multilabel data. Any of them may be a strided view.
    """

    preds: Tensor
    target: Tensor
    weight: Tensor | None
    rule: Rule
    classes: int
    ignore: int | None
    start: int = 0  # the number of its first sample, for messages

    def split(self, elements: int) -> Iterator["Batch"]:
        """Yield views of consecutive samples, each with about `elements` predictions."""
        samples = len(self.target)
        step = max(1, elements * samples // self.preds.numel())
        if step >= samples:
            yield self
            return
        for start in range(0, samples, step):
            yield self.samples(start, start + step)

    def samples(self, start: int, stop: int) -> "Batch":
        preds, target = self.preds[start:stop], self.target[start:stop]
        weight = None if self.weight is None else self.weight[start:stop]
        return Batch(preds, target, weight, *self[3:6], self.start + start)
