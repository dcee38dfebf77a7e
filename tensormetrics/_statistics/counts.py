"""Statistics of fixed size, which are sums over samples."""

from abc import abstractmethod

from torch import Tensor

from tensormetrics._formulas.classes import Tally
from tensormetrics._formulas.pairs import Confusion
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import FAULT_KINDS, raise_for_batch
from tensormetrics._inputs.options import check_pair_table_fits
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader, Reader
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import FLAG_SUMS, OVERLAP_SUMS, Overlaps
from tensormetrics._statistics.base import State, Statistic, formula_array

_FRACTIONAL = -FAULT_KINDS - 1  # counts the batches with a weight that is not whole


class Counts(Statistic):
    def __init__(self, reader: Reader, sums: int) -> None:
        super().__init__(reader, sums + 1)

    def add(self, state: State, batch: Batch) -> None:
        if not self._count(state[0], batch):
            raise_for_batch(batch)
        if batch.weight is not None and batch.weight.is_floating_point():
            state[0][_FRACTIONAL].add_(batch.weight.detach().frac().gt(0).any())

    def has_whole_weights(self, state: State) -> bool:
        return not state[0][_FRACTIONAL]

    @abstractmethod
    def _count(self, sums: Tensor, batch: Batch) -> bool: ...


class ClassCounts(Counts):
    """Hits, misses and false alarms for each class."""

    kind = "class_counts"

    def __init__(self, reader: MulticlassReader) -> None:
        super().__init__(reader, 3 * reader.size)

    def _count(self, sums: Tensor, batch: Batch) -> bool:
        return kernels_for(sums).add_class_counts(sums, batch, False)

    def summarise(self, state: State) -> Tally:
        return _tally(state, self.reader.size)


class PairCounts(Counts):
    """The confusion matrix."""

    kind = "pair_counts"

    def __init__(self, reader: MulticlassReader) -> None:
        check_pair_table_fits(reader.size)
        super().__init__(reader, reader.size**2)

    def _count(self, sums: Tensor, batch: Batch) -> bool:
        return kernels_for(sums).add_class_counts(sums, batch, True)

    def summarise(self, state: State) -> Confusion:
        size = self.reader.size
        return Confusion(formula_array(state[0])[: size**2].reshape(size, size))


class SetOverlaps(Counts):
    """Sums of how each sample's true and predicted label sets overlap."""

    kind = "set_overlaps"

    def __init__(self, reader: MultilabelReader) -> None:
        super().__init__(reader, OVERLAP_SUMS)

    def _count(self, sums: Tensor, batch: Batch) -> bool:
        return kernels_for(sums).add_set_overlaps(sums, batch)

    def summarise(self, state: State) -> Overlaps:
        return Overlaps._make(formula_array(state[0])[: len(Overlaps._fields)])

    def squares(self, state: State) -> Overlaps:
        """Return the summary that there would be if each sample's ratios were squared."""
        sums = formula_array(state[0])
        return Overlaps(*sums[:FLAG_SUMS], *sums[len(Overlaps._fields) : OVERLAP_SUMS])


class LabelCounts(Counts):
    """Hits, misses and false alarms for each label."""

    kind = "label_counts"

    def __init__(self, reader: MultilabelReader) -> None:
        super().__init__(reader, 3 * reader.size)

    def _count(self, sums: Tensor, batch: Batch) -> bool:
        return kernels_for(sums).add_label_counts(sums, batch)

    def summarise(self, state: State) -> Tally:
        return _tally(state, self.reader.size)


def _tally(state: State, size: int) -> Tally:
    return Tally(formula_array(state[0])[: 3 * size].reshape(3, size))
