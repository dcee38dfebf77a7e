"""One row for each metric. The table drives every test that all metrics must pass."""

import math
from typing import NamedTuple

import numpy as np
import pytest
import torch

import tensormetrics as tm
from tests import references

SIZE = 5
FRACTION_OPTIONS = [
    {"average": average, "zero_division": zero_division}
    for average in ("macro", "micro", "weighted", None)
    for zero_division in (0, 1, math.nan)
]
AUC_OPTIONS = [{"average": "weighted"}, {"average": None}]
MMCC_OPTIONS = [{"average": None}, {"zero_division": math.nan}]
MATRIX_OPTIONS = [{"normalize": normalize} for normalize in ("true", "pred", "all")]
SET_OPTIONS = [{"zero_division": zero_division} for zero_division in (0, 1, math.nan)]


class Row(NamedTuple):
    key: str
    cls: type
    kind: str
    options: list = ()

    @property
    def function(self):
        return getattr(tm.functional, self.key)

    @property
    def reference(self):
        return getattr(references, self.key)

    def data(self, rows=200, size=SIZE, seed=0):
        return (multilabel if self.kind == "sets" else multiclass)(rows, size, seed)


ROWS = [
    Row("precision", tm.Precision, "counts", FRACTION_OPTIONS),
    Row("recall", tm.Recall, "counts", FRACTION_OPTIONS),
    Row("f1", tm.F1, "counts", FRACTION_OPTIONS),
    Row("accuracy", tm.Accuracy, "counts"),
    Row("gmean", tm.GMean, "counts", [{"correction": 0.01}]),
    Row("mcc", tm.MCC, "counts"),
    Row("mmcc", tm.MMCC, "counts", MMCC_OPTIONS),
    Row("confusion_matrix", tm.ConfusionMatrix, "counts", MATRIX_OPTIONS),
    Row("mauc", tm.MAUC, "scores", AUC_OPTIONS),
    Row("ovr_auc", tm.OneVsRestAUC, "scores", AUC_OPTIONS),
    Row("hamming_loss", tm.HammingLoss, "sets"),
    Row("subset_accuracy", tm.SubsetAccuracy, "sets"),
    Row("sample_jaccard", tm.SampleJaccard, "sets", SET_OPTIONS),
    Row("sample_precision", tm.SamplePrecision, "sets", SET_OPTIONS),
    Row("sample_recall", tm.SampleRecall, "sets", SET_OPTIONS),
    Row("sample_f1", tm.SampleF1, "sets", SET_OPTIONS),
]


def each(*wanted):
    """Parametrise `row` over the metrics with these keys or kinds, or over all."""
    rows = [row for row in ROWS if not wanted or {row.key, row.kind} & set(wanted)]
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.key)


each_statistic = each("recall", "mmcc", "mauc", "sample_f1")


def multiclass(rows, classes, seed=0):
    """Long-tailed classes, all present, with probabilities that every float type holds."""
    rng = np.random.default_rng(seed)
    sizes = 1 / np.arange(1, classes + 1)
    target = rng.choice(classes, rows, p=sizes / sizes.sum())
    target[:classes] = np.arange(classes)[:rows]
    odds = np.exp(rng.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[target])
    probabilities = np.round(odds / odds.sum(1, keepdims=True) * 256) / 256
    return torch.tensor(probabilities, dtype=torch.float32), torch.tensor(target)


def multilabel(rows, labels, seed=0):
    rng = np.random.default_rng(seed)
    target = (rng.random((rows, labels)) < min(0.5, 1 / labels)).astype(np.int64)
    logits = rng.normal(size=target.shape) + 2.5 * target - 1.5
    probabilities = np.round(256 / (1 + np.exp(-logits))) / 256
    return torch.tensor(probabilities, dtype=torch.float32), torch.tensor(target)


def weights(rows, seed=0):
    return torch.tensor(np.random.default_rng(seed).uniform(0.1, 3, rows))


def arrays(*tensors):
    return [None if tensor is None else tensor.cpu().numpy() for tensor in tensors]


def assert_close(actual, expected, tolerance=1e-12):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            assert_close(actual[key], value, tolerance)
        return
    assert actual.dtype == torch.float64
    expected = torch.as_tensor(expected, dtype=torch.float64).cpu()
    torch.testing.assert_close(
        actual.cpu(), expected, atol=tolerance, rtol=tolerance / 100, equal_nan=True
    )


def suite_values(suite, preds, target, bins=None, **options):
    """What the functions give for a suite's keys."""
    values = {}
    for name, key in zip(suite.keys(), suite.keys(keep_base=True), strict=True):
        binned = {"bins": bins} if key.endswith("auc") else {}
        values[name] = getattr(tm.functional, key)(preds, target, **options, **binned)
    return values
