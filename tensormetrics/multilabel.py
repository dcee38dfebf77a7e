"""Sample-based metrics for a set of labels per sample.

`preds` and `target` have shape (N, L). Float `preds` are scores, and integer or bool ones are the
predicted sets. With Q a sample's true set and M its predicted set, each metric is a mean over
samples. Keyword arguments of `torchmetrics.Metric` pass through.
"""

from typing import Any

from tensormetrics import _definitions as define
from tensormetrics._formulas import sets
from tensormetrics._inputs.options import InputFormat, SetZeroDivision, Threshold
from tensormetrics._inputs.readers import MultilabelReader
from tensormetrics._metric import StatisticMetric


class HammingLoss(StatisticMetric):
    """The share of labels predicted wrongly. Lower is better.

    >>> HammingLoss(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(0.1667, dtype=torch.float64)
    """

    higher_is_better = False

    def __init__(
        self,
        num_labels: int,
        *,
        input_format: InputFormat = "probs",
        threshold: Threshold = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MultilabelReader(num_labels, input_format, ignore_index, threshold)
        super().__init__(define.hamming_loss(reader), **kwargs)


class SubsetAccuracy(StatisticMetric):
    """The share of samples whose predicted set is exactly the true one.

    >>> SubsetAccuracy(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(0.5000, dtype=torch.float64)
    """

    def __init__(
        self,
        num_labels: int,
        *,
        input_format: InputFormat = "probs",
        threshold: Threshold = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MultilabelReader(num_labels, input_format, ignore_index, threshold)
        super().__init__(define.subset_accuracy(reader), **kwargs)


class _SetRatio(StatisticMetric):
    """A ratio of set sizes. By default 0/0 is 1 if both sets are empty, and otherwise 0."""

    _ratio: sets.Ratio

    def __init__(
        self,
        num_labels: int,
        *,
        zero_division: SetZeroDivision = "agree",
        input_format: InputFormat = "probs",
        threshold: Threshold = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MultilabelReader(num_labels, input_format, ignore_index, threshold)
        super().__init__(define.set_ratio(reader, type(self)._ratio, zero_division), **kwargs)


class SampleJaccard(_SetRatio):
    """Labels in both sets, over labels in either, averaged over samples.

    >>> SampleJaccard(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(0.7500, dtype=torch.float64)
    """

    _ratio = staticmethod(sets.jaccard)


class SamplePrecision(_SetRatio):
    """Labels in both sets, over predicted labels, averaged over samples.

    >>> SamplePrecision(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(1., dtype=torch.float64)
    """

    _ratio = staticmethod(sets.precision)


class SampleRecall(_SetRatio):
    """Labels in both sets, over true labels, averaged over samples.

    >>> SampleRecall(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(0.7500, dtype=torch.float64)
    """

    _ratio = staticmethod(sets.recall)


class SampleF1(_SetRatio):
    """Labels in both sets, over the mean size of the two, averaged over samples.

    >>> SampleF1(3)([[1, 0, 0], [0, 0, 0]], [[1, 1, 0], [0, 0, 0]])
    tensor(0.8333, dtype=torch.float64)
    """

    _ratio = staticmethod(sets.f1)
