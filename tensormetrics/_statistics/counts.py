"""Statistics of fixed size, which are sums over samples."""

from tensormetrics._formulas.classes import Tally
from tensormetrics._formulas.pairs import Confusion
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import raise_for_batch
from tensormetrics._inputs.options import check_pair_table_fits
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader
from tensormetrics._kernels import kernels_for
from tensormetrics._kernels.layout import FLAG_SUMS, OVERLAP_SUMS, Overlaps
from tensormetrics._statistics.base import State, Statistic, formula_array


class ClassCounts(Statistic):
    """Hits, misses and false alarms for each class."""

    kind = "class_counts"

    def __init__(self, reader: MulticlassReader) -> None:
        super().__init__(reader, 3 * reader.size)

    def add(self, state: State, batch: Batch) -> None:
        if not kernels_for(state[0]).add_class_counts(state[0], batch, False):
            raise_for_batch(batch)

    def summarise(self, state: State) -> Tally:
        return _tally(state, self.reader.size)


class PairCounts(Statistic):
    """The confusion matrix."""

    kind = "pair_counts"

    def __init__(self, reader: MulticlassReader) -> None:
        check_pair_table_fits(reader.size)
        super().__init__(reader, reader.size**2)

    def add(self, state: State, batch: Batch) -> None:
        if not kernels_for(state[0]).add_class_counts(state[0], batch, True):
            raise_for_batch(batch)

    def summarise(self, state: State) -> Confusion:
        size = self.reader.size
        return Confusion(formula_array(state[0])[: size**2].reshape(size, size))


class SetOverlaps(Statistic):
    """Sums of how each sample's true and predicted label sets overlap."""

    kind = "set_overlaps"

    def __init__(self, reader: MultilabelReader) -> None:
        super().__init__(reader, OVERLAP_SUMS)

    def add(self, state: State, batch: Batch) -> None:
        if not kernels_for(state[0]).add_set_overlaps(state[0], batch):
            raise_for_batch(batch)

    def summarise(self, state: State) -> Overlaps:
        return Overlaps._make(formula_array(state[0])[: len(Overlaps._fields)])

    def squares(self, state: State) -> Overlaps:
        """Return the summary that there would be if each sample's ratios were squared."""
        sums = formula_array(state[0])
        return Overlaps(*sums[:FLAG_SUMS], *sums[len(Overlaps._fields) : OVERLAP_SUMS])


class LabelCounts(Statistic):
    """Hits, misses and false alarms for each label."""

    kind = "label_counts"

    def __init__(self, reader: MultilabelReader) -> None:
        super().__init__(reader, 3 * reader.size)

    def add(self, state: State, batch: Batch) -> None:
        if not kernels_for(state[0]).add_label_counts(state[0], batch):
            raise_for_batch(batch)

    def summarise(self, state: State) -> Tally:
        return _tally(state, self.reader.size)


def _tally(state: State, size: int) -> Tally:
    sums = formula_array(state[0])
    return Tally(sums[:size], sums[size : 2 * size], sums[2 * size : 3 * size])
