"""Collections that keep one copy of each statistic, and take it once for each batch."""

import copy
from collections.abc import Sequence
from typing import Any

from tensormetrics import _definitions as define
from tensormetrics import _selection, multiclass, multilabel
from tensormetrics._evaluation import Definition
from tensormetrics._inputs.options import (
    Average,
    InputFormat,
    Normalize,
    SetZeroDivision,
    Threshold,
    check_class_names,
)
from tensormetrics._metric import StatisticMetric
from tensormetrics._suite import Suite
from tensormetrics.reports import Report
from tensormetrics.reports._arguments import WeightKind
from tensormetrics.reports._from_state import report_on

CLASSES: dict[str, Any] = {
    "precision": multiclass.Precision,
    "recall": multiclass.Recall,
    "f1": multiclass.F1,
    "accuracy": multiclass.Accuracy,
    "gmean": multiclass.GMean,
    "mcc": multiclass.MCC,
    "mmcc": multiclass.MMCC,
    "mauc": multiclass.MAUC,
    "ovr_auc": multiclass.OneVsRestAUC,
    "confusion_matrix": multiclass.ConfusionMatrix,
    "hamming_loss": multilabel.HammingLoss,
    "sample_jaccard": multilabel.SampleJaccard,
    "sample_precision": multilabel.SamplePrecision,
    "sample_recall": multilabel.SampleRecall,
    "sample_f1": multilabel.SampleF1,
    "subset_accuracy": multilabel.SubsetAccuracy,
}


class PerClass(StatisticMetric):
    """One class's or label's precision, recall or F1. Lightning logs only single values."""


class _NamedSuite(Suite):
    def __init__(
        self,
        size: int,
        keys: list[str],
        options: dict[str, Any],
        per_class: bool,
        class_names: Sequence[Any] | None,
        prefix: str | None = None,
        postfix: str | None = None,
        **kwargs: Any,
    ) -> None:
        members = {
            key: CLASSES[key](size, **_selection.options_for(key, options), **kwargs)
            for key in keys
        }
        names = None if class_names is None else check_class_names(class_names, size)
        if per_class:
            members |= _per_class(members, names or check_class_names(None, size), options, kwargs)
        super().__init__(members, prefix, postfix)
        self.class_names, self._zero_division = names, options["zero_division"]

    def report(
        self, ci: float | None = 0.95, seed: int = 0, weight_kind: WeightKind = "auto"
    ) -> Report:
        """Return as much of a report as the state supports. Every rank must call it."""
        members = dict(self._present_natives())
        return report_on(members, self.class_names, self._zero_division, ci, seed, weight_kind)


class MulticlassMetrics(_NamedSuite):
    """Precision, recall, F1, accuracy, G-mean, MCC, MMCC and MAUC, or the `metrics` among them.

    "ovr_auc" and "confusion_matrix" may be picked too. Each option goes to the members that take
    it. `per_class` adds keys such as "recall/cat". `prefix`, `postfix` and the keyword arguments of
    `torchmetrics.Metric` pass through.

    >>> MulticlassMetrics(3, metrics=["recall", "mcc"], prefix="val/")([0, 0, 1, 2], [0, 1, 1, 2])
    {'val/recall': tensor(0.8333, dtype=torch.float64), 'val/mcc': tensor(0.7000, dtype=...)}
    """

    def __init__(
        self,
        num_classes: int,
        *,
        metrics: Sequence[str] | None = None,
        per_class: bool = False,
        class_names: Sequence[Any] | None = None,
        average: Average = "auto",
        zero_division: float = 0,
        correction: float = 0.0,
        normalize: Normalize = None,
        bins: int | None = None,
        input_format: InputFormat = "probs",
        threshold: float | None = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        keys = _selection.check_keys(metrics, _selection.MULTICLASS, _selection.MULTICLASS_EXTRAS)
        options = _selection.options_among(locals())
        super().__init__(num_classes, keys, options, per_class, class_names, **kwargs)
        self.num_classes = num_classes


class MultilabelMetrics(_NamedSuite):
    """The six sample-based metrics, or the `metrics` among them.

    `per_class` adds each label's own precision, recall and F1, under keys such as "recall/cat".

    >>> MultilabelMetrics(3, metrics=["sample_recall"])([[1, 0, 0]], [[1, 1, 0]])
    {'sample_recall': tensor(0.5000, dtype=torch.float64)}
    """

    def __init__(
        self,
        num_labels: int,
        *,
        metrics: Sequence[str] | None = None,
        per_class: bool = False,
        class_names: Sequence[Any] | None = None,
        zero_division: SetZeroDivision = "agree",
        input_format: InputFormat = "probs",
        threshold: Threshold = None,
        ignore_index: int | None = None,
        **kwargs: Any,
    ) -> None:
        keys = _selection.check_keys(metrics, _selection.MULTILABEL)
        options = _selection.options_among(locals())
        super().__init__(num_labels, keys, options, per_class, class_names, **kwargs)
        self.num_labels = num_labels


def _per_class(
    members: dict[str, StatisticMetric],
    names: list[str],
    options: dict[str, Any],
    kwargs: dict[str, Any],
) -> dict[str, StatisticMetric]:
    added: dict[str, StatisticMetric] = {}
    for key, member in members.items():
        reader, fraction = member._statistic.reader, key.removeprefix("sample_")
        if fraction not in define.FRACTIONS:
            continue
        vector = define.by_class(reader, fraction, options["zero_division"])
        for index, name in enumerate(names):
            if index != reader.ignored_class:
                statistic = type(vector.statistic)(copy.copy(reader))  # type: ignore
                definition = Definition(statistic, vector.formula, entry=index)
                added[f"{fraction}/{name}"] = PerClass(definition, **kwargs)
    if not added:
        raise ValueError("`per_class` needs precision, recall or F1 among `metrics`.")
    return added
