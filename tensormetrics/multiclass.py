"""Metrics for one class per sample, binary problems included.

`preds` is scores (N, C, ...) or labels (N, ...), and `target` is labels (N, ...). For two classes,
`preds` may also be the score of class 1, shape (N,). Keyword arguments of `torchmetrics.Metric`
pass through.
"""

from typing import Any

from torch import Tensor

from tensormetrics import _definitions as define
from tensormetrics._evaluation import quiet_arithmetic
from tensormetrics._formulas import classes
from tensormetrics._inputs.options import AUCAverage, Average, InputFormat, Normalize, PairAverage
from tensormetrics._inputs.readers import MulticlassReader, ScoreReader
from tensormetrics._metric import StatisticMetric, conclude


class _ClassFraction(StatisticMetric):
    """A fraction for each class, then `average`: class 1 of two classes, the mean of more."""

    _fraction: classes.Fraction

    def __init__(
        self,
        num_classes: int,
        *,
        average: Average = "auto",
        zero_division: float = 0,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(
            define.class_fraction(reader, type(self)._fraction, average, zero_division), **kwargs
        )


class Precision(_ClassFraction):
    """TP / (TP + FP), for class 1 of two classes and averaged over more.

    >>> Precision(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.8333, dtype=torch.float64)
    """

    _fraction = staticmethod(classes.precision)


class Recall(_ClassFraction):
    """TP / (TP + FN), for class 1 of two classes and averaged over more.

    >>> Recall(3, average=None)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor([1.0000, 0.5000, 1.0000], dtype=torch.float64)
    """

    _fraction = staticmethod(classes.recall)


class F1(_ClassFraction):
    """2 TP / (2 TP + FP + FN), for class 1 of two classes and averaged over more.

    >>> F1(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.7778, dtype=torch.float64)
    """

    _fraction = staticmethod(classes.f1)


class Accuracy(StatisticMetric):
    """The share of samples predicted correctly.

    >>> Accuracy(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.7500, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int,
        *,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(define.accuracy(reader), **kwargs)


class GMean(StatisticMetric):
    """The geometric mean of the class recalls. `correction` stands in for a recall of zero.

    >>> GMean(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.7937, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int,
        *,
        correction: float = 0.0,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(define.gmean(reader, correction), **kwargs)


class MCC(StatisticMetric):
    """The Matthews correlation coefficient; for more than two classes, Gorodkin's form.

    >>> MCC(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.7000, dtype=torch.float64)
    """

    plot_lower_bound = -1.0

    def __init__(
        self,
        num_classes: int,
        *,
        zero_division: float = 0,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(define.mcc(reader, zero_division), **kwargs)


class MMCC(StatisticMetric):
    """The mean over pairs of classes of the pair's binary MCC.

    A sample predicted as a third class is left out of the pair, so the value rises with the
    number of classes. Read it beside `MCC`.

    >>> MMCC(3)([0, 0, 1, 2], [0, 1, 1, 2])
    tensor(0.8333, dtype=torch.float64)
    """

    plot_lower_bound = -1.0

    def __init__(
        self,
        num_classes: int,
        *,
        average: PairAverage = "macro",
        zero_division: float = 0,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(define.mmcc(reader, average, zero_division), **kwargs)


class ConfusionMatrix(StatisticMetric):
    """The count of samples of each true class (rows) and predicted class (columns).

    >>> ConfusionMatrix(2)([0, 0, 1], [0, 1, 1])
    tensor([[1., 0.],
            [1., 1.]], dtype=torch.float64)
    """

    higher_is_better = None
    plot_upper_bound = None

    def __init__(
        self,
        num_classes: int,
        *,
        normalize: Normalize = None,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = MulticlassReader(num_classes, input_format, ignore_index, threshold)
        super().__init__(define.confusion_matrix(reader, normalize), **kwargs)

    def _plot_table(self, table: Tensor, ax: Any) -> Any:
        from tensormetrics import plots

        return plots.confusion_matrix(table, ax=ax)


class _AUC(StatisticMetric):
    """An area under the ROC curve, exact from every score, or from histograms with `bins`."""

    _pooled: bool

    def __init__(
        self,
        num_classes: int,
        *,
        average: AUCAverage = "macro",
        bins: int | None = None,
        input_format: InputFormat = "probs",
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        reader = ScoreReader(num_classes, input_format, ignore_index)
        super().__init__(define.auc(reader, self._pooled, average, bins), **kwargs)

    def error_bound(self) -> Tensor:
        """Return how far `compute()` can be from the exact value: 0 without `bins`.

        Like `compute()`, it covers all ranks, so every rank must call it.
        """
        with quiet_arithmetic():
            return self._definition.error_bound(conclude(self))


class MAUC(_AUC):
    """Hand and Till's multiclass AUC: the mean over pairs of classes of the pair's AUC.

    >>> MAUC(3)([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5], [0.1, 0.2, 0.7]], [0, 1, 2])
    tensor(0.9167, dtype=torch.float64)
    """

    _pooled = False


class OneVsRestAUC(_AUC):
    """The AUC of each class against all others, then `average`.

    >>> scores = [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5], [0.1, 0.2, 0.7]]
    >>> OneVsRestAUC(3, average=None)(scores, [0, 1, 2])
    tensor([1.0000, 0.7500, 1.0000], dtype=torch.float64)
    """

    _pooled = True
