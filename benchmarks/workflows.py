"""Contenders for the jobs above a single exact metric: suites, bins, reports and thresholds."""

from typing import Any

import numpy as np
from torch import Tensor
from torchmetrics import MetricCollection, classification

import tensormetrics as tm
from benchmarks.contenders import Contender, Run, forwarding, updating
from tensormetrics import functional as F

COUNT_KEYS = ["precision", "recall", "f1", "accuracy", "gmean", "mcc", "mmcc"]


def our_suite(preds: Tensor, target: Tensor) -> Run:
    return forwarding(tm.MulticlassMetrics(preds.shape[1], metrics=COUNT_KEYS), preds, target)


def three_counts(classes: int) -> MetricCollection:
    return MetricCollection(
        {
            "precision": classification.MulticlassPrecision(classes, validate_args=False),
            "recall": classification.MulticlassRecall(classes, validate_args=False),
            "mcc": classification.MulticlassMatthewsCorrCoef(classes, validate_args=False),
        }
    )


def torchmetrics_collection(preds: Tensor, target: Tensor) -> Run:
    return forwarding(three_counts(preds.shape[1]), preds, target)


def our_bins(preds: Tensor, target: Tensor) -> Run:
    metric = tm.MAUC(preds.shape[1], bins=4096)

    def answer(_: None) -> Tensor:
        assert abs(metric.compute() - F.mauc(preds, target)) <= metric.error_bound()
        return metric.compute()

    return updating(metric, preds, target)._replace(answer=answer)


def torchmetrics_bins(preds: Tensor, target: Tensor) -> Run:
    metric = classification.MulticlassAUROC(preds.shape[1], thresholds=200, validate_args=False)
    run = updating(metric, preds, target, lambda: F.ovr_auc(preds, target))
    return run._replace(tolerance=0.01)


def our_report(preds: Tensor, target: Tensor) -> Run:
    return Run(lambda: tm.multiclass_report(preds, target), lambda report: report["mauc"].value)


def our_tuning(per_label: bool) -> Contender:
    def contender(preds: Tensor, target: Tensor) -> Run:
        def answer(found: Any) -> Tensor:
            value = F.sample_f1(preds, target, threshold=found)
            assert value >= F.sample_f1(preds, target, threshold=tm.tune_thresholds(preds, target))
            return value

        return Run(lambda: tm.tune_thresholds(preds, target, per_label=per_label), answer)

    return contender


def sklearn_grid(preds: Tensor, target: Tensor) -> Run:
    from sklearn.metrics import f1_score

    scores, labels = preds.numpy(), target.numpy()

    def f1(threshold: float) -> float:
        return f1_score(labels, scores > threshold, average="samples", zero_division=1)

    return Run(
        lambda: max(map(f1, np.linspace(0, 1, 100))),
        expected=lambda: F.sample_f1(preds, target, threshold=tm.tune_thresholds(preds, target)),
        tolerance=1e-3,  # a grid stops a little short of the optimum
    )
