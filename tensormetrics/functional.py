"""Every metric as a function of one set of predictions.

Each takes the options of its class, and returns a float64 tensor on the device of `preds`. The
number of classes or labels is optional: it is the width of the scores, or one more than the largest
label. Bad input raises at once, on any device.
"""

from torch import Tensor

from tensormetrics import _definitions as define
from tensormetrics._evaluation import evaluate_once
from tensormetrics._formulas import classes, sets
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.options import (
    AUCAverage,
    Average,
    InputFormat,
    Normalize,
    PairAverage,
    SetZeroDivision,
    Threshold,
)
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader, ScoreReader
from tensormetrics._inputs.sizes import read_once

__all__ = [
    "accuracy",
    "confusion_matrix",
    "f1",
    "gmean",
    "hamming_loss",
    "mauc",
    "mcc",
    "mmcc",
    "ovr_auc",
    "precision",
    "recall",
    "sample_f1",
    "sample_jaccard",
    "sample_precision",
    "sample_recall",
    "subset_accuracy",
]


def precision(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: Average = "auto",
    zero_division: float = 0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return TP / (TP + FP), for class 1 of two classes and averaged over more."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "precision", define.class_fraction(reader, classes.precision, average, zero_division), batch
    )


def recall(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: Average = "auto",
    zero_division: float = 0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return TP / (TP + FN), for class 1 of two classes and averaged over more."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "recall", define.class_fraction(reader, classes.recall, average, zero_division), batch
    )


def f1(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: Average = "auto",
    zero_division: float = 0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return 2 TP / (2 TP + FP + FN), for class 1 of two classes and averaged over more."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "f1", define.class_fraction(reader, classes.f1, average, zero_division), batch
    )


def accuracy(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the share of samples predicted correctly."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("accuracy", define.accuracy(reader), batch)


def gmean(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    correction: float = 0.0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the geometric mean of the class recalls."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("gmean", define.gmean(reader, correction), batch)


def mcc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    zero_division: float = 0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the Matthews correlation coefficient."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("mcc", define.mcc(reader, zero_division), batch)


def mmcc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: PairAverage = "macro",
    zero_division: float = 0,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the mean over pairs of classes of the pair's binary MCC."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("mmcc", define.mmcc(reader, average, zero_division), batch)


def confusion_matrix(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    normalize: Normalize = None,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the count of samples of each true class (rows) and predicted class (columns)."""
    reader, batch = read_once(
        MulticlassReader,
        preds,
        target,
        sample_weight,
        num_classes,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("confusion_matrix", define.confusion_matrix(reader, normalize), batch)


def mauc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: AUCAverage = "macro",
    input_format: InputFormat = "probs",
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return Hand and Till's multiclass AUC; for two classes, the usual AUC."""
    reader, batch = read_once(
        ScoreReader, preds, target, sample_weight, num_classes, input_format, ignore_index
    )
    return evaluate_once("mauc", define.auc(reader, False, average), batch)


def ovr_auc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: AUCAverage = "macro",
    input_format: InputFormat = "probs",
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the AUC of each class against all others, then `average`."""
    reader, batch = read_once(
        ScoreReader, preds, target, sample_weight, num_classes, input_format, ignore_index
    )
    return evaluate_once("ovr_auc", define.auc(reader, True, average), batch)


def hamming_loss(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the share of labels predicted wrongly. Lower is better."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("hamming_loss", define.hamming_loss(reader), batch)


def subset_accuracy(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return the share of samples whose predicted set is exactly the true one."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("subset_accuracy", define.subset_accuracy(reader), batch)


def sample_jaccard(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    zero_division: SetZeroDivision = "agree",
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return labels in both sets, over labels in either, averaged over samples."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "sample_jaccard", define.set_ratio(reader, sets.jaccard, zero_division), batch
    )


def sample_precision(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    zero_division: SetZeroDivision = "agree",
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return labels in both sets, over predicted labels, averaged over samples."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "sample_precision", define.set_ratio(reader, sets.precision, zero_division), batch
    )


def sample_recall(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    zero_division: SetZeroDivision = "agree",
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return labels in both sets, over true labels, averaged over samples."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once(
        "sample_recall", define.set_ratio(reader, sets.recall, zero_division), batch
    )


def sample_f1(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    zero_division: SetZeroDivision = "agree",
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
) -> Tensor:
    """Return labels in both sets, over the mean size of the two, averaged over samples."""
    reader, batch = read_once(
        MultilabelReader,
        preds,
        target,
        sample_weight,
        num_labels,
        input_format,
        ignore_index,
        threshold,
    )
    return evaluate_once("sample_f1", define.set_ratio(reader, sets.f1, zero_division), batch)
