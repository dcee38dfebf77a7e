"""Every metric as a function of one set of predictions.

Each takes the options of its class, and returns a float64 tensor on the device of `preds`. The
number of classes or labels is optional: it is the width of the scores, or one more than the largest
label. Bad input raises at once, on any device. Large input is read in blocks, so it may be a
`numpy.memmap`, and `progress=True` shows a bar for each pass over it.
"""

from torch import Tensor

from tensormetrics._calls import evaluate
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
    progress: bool = False,
) -> Tensor:
    """Return TP / (TP + FP), for class 1 of two classes and averaged over more."""
    return evaluate("precision", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return TP / (TP + FN), for class 1 of two classes and averaged over more."""
    return evaluate("recall", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return 2 TP / (2 TP + FP + FN), for class 1 of two classes and averaged over more."""
    return evaluate("f1", locals())


def accuracy(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    progress: bool = False,
) -> Tensor:
    """Return the share of samples predicted correctly."""
    return evaluate("accuracy", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return the geometric mean of the class recalls."""
    return evaluate("gmean", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return the Matthews correlation coefficient."""
    return evaluate("mcc", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return the mean over pairs of classes of the pair's binary MCC."""
    return evaluate("mmcc", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return the count of samples of each true class (rows) and predicted class (columns)."""
    return evaluate("confusion_matrix", locals())


def mauc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: AUCAverage = "macro",
    bins: int | None = None,
    input_format: InputFormat = "probs",
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    progress: bool = False,
) -> Tensor:
    """Return Hand and Till's multiclass AUC; for two classes, the usual AUC."""
    return evaluate("mauc", locals())


def ovr_auc(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    average: AUCAverage = "macro",
    bins: int | None = None,
    input_format: InputFormat = "probs",
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    progress: bool = False,
) -> Tensor:
    """Return the AUC of each class against all others, then `average`."""
    return evaluate("ovr_auc", locals())


def hamming_loss(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    progress: bool = False,
) -> Tensor:
    """Return the share of labels predicted wrongly. Lower is better."""
    return evaluate("hamming_loss", locals())


def subset_accuracy(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    progress: bool = False,
) -> Tensor:
    """Return the share of samples whose predicted set is exactly the true one."""
    return evaluate("subset_accuracy", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return labels in both sets, over labels in either, averaged over samples."""
    return evaluate("sample_jaccard", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return labels in both sets, over predicted labels, averaged over samples."""
    return evaluate("sample_precision", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return labels in both sets, over true labels, averaged over samples."""
    return evaluate("sample_recall", locals())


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
    progress: bool = False,
) -> Tensor:
    """Return labels in both sets, over the mean size of the two, averaged over samples."""
    return evaluate("sample_f1", locals())
