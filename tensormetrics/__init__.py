"""Fast, exact metrics for imbalanced multiclass and sample-based multilabel problems."""

from tensormetrics import functional
from tensormetrics._evaluation import AbsentClassWarning, CoarseBinsWarning
from tensormetrics.multiclass import (
    F1,
    MAUC,
    MCC,
    MMCC,
    Accuracy,
    ConfusionMatrix,
    GMean,
    OneVsRestAUC,
    Precision,
    Recall,
)
from tensormetrics.multilabel import (
    HammingLoss,
    SampleF1,
    SampleJaccard,
    SamplePrecision,
    SampleRecall,
    SubsetAccuracy,
)
from tensormetrics.reports import compare, multiclass_report, multilabel_report, tune_thresholds
from tensormetrics.suites import MulticlassMetrics, MultilabelMetrics

__version__ = "0.1.0"

__all__ = [
    "F1",
    "MAUC",
    "MCC",
    "MMCC",
    "AbsentClassWarning",
    "Accuracy",
    "CoarseBinsWarning",
    "ConfusionMatrix",
    "GMean",
    "HammingLoss",
    "MulticlassMetrics",
    "MultilabelMetrics",
    "OneVsRestAUC",
    "Precision",
    "Recall",
    "SampleF1",
    "SampleJaccard",
    "SamplePrecision",
    "SampleRecall",
    "SubsetAccuracy",
    "compare",
    "functional",
    "multiclass_report",
    "multilabel_report",
    "tune_thresholds",
]
