"""Bad input gets an error that names the cause, and nothing is lost."""

import math

import numpy as np
import pandas as pd
import pytest
import torch

import tensormetrics as tm
from tensormetrics import functional as F
from tests.table import SIZE, assert_close, each, each_statistic, weights

BAD_VALUES = [
    (0, math.nan, "`preds` must (not hold NaN|be probabilities)"),
    (1, 7, "`target` must be whole labels"),
    (1, -1, "`target` must be whole labels"),
    (1, 0.5, "`target` must be whole labels"),
    (1, math.nan, "`target` must be whole labels"),
    (2, -1, "`sample_weight` must be finite"),
    (2, math.inf, "`sample_weight` must be finite"),
    (2, math.nan, "`sample_weight` must be finite"),
]
each_bad_value = pytest.mark.parametrize(("argument", "value", "message"), BAD_VALUES)


def spoiled(row, argument, value, rows=200):
    data = [*row.data(rows), weights(rows)]
    if isinstance(value, float):
        data[argument] = data[argument].double()
    data[argument].view(-1)[-1] = value
    return data


@each_statistic
@each_bad_value
def test_functions_raise_at_once(row, argument, value, message, device):
    preds, target, weight = spoiled(row, argument, value)
    with pytest.raises(ValueError, match=f"{message}.*sample 199 has {value}"):
        row.function(preds, target, sample_weight=weight)


@each_statistic
@each_bad_value
@pytest.mark.parametrize("method", ["update", "forward"])
def test_the_state_survives_a_bad_batch(row, argument, value, message, method, cpu_path):
    metric = row.cls(SIZE)
    metric.update(*row.data(seed=1))
    with pytest.raises(ValueError, match=message):
        getattr(metric, method)(*spoiled(row, argument, value))
    assert_close(metric.compute(), row.function(*row.data(seed=1)))
    assert metric.update_count == 1


@each_statistic
@pytest.mark.parametrize("strided", [False, True])
def test_the_state_survives_a_fault_at_the_end_of_a_large_batch(row, strided, cpu_path):
    preds, target, _ = spoiled(row, 0, math.nan, 900_000)
    metric = row.cls(SIZE)
    metric.update(*row.data())
    with pytest.raises(ValueError, match="sample 899999 has nan"):
        metric.update(preds.T.contiguous().T if strided else preds, target)
    assert_close(metric.compute(), row.function(*row.data()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: F.recall(t([0, 4]), [0, 1], 3), "`preds` must be whole labels from 0 to 2.* 4"),
        (lambda t: F.recall(t([0.2, 0.7]), [0, 2]), "`preds` must be whole labels"),
        (lambda t: F.recall(t([0.2, 1.01]), [0, 1]), "input_format"),
        (lambda t: F.recall(t([0.2, 3.0]), [0, 1], input_format="raw"), "no default `threshold`"),
        (lambda t: F.recall(t([0, 10**12]), [0, 1]), "at most 16,777,216 classes"),
        (lambda t: F.recall(t([0, 1]), [0, 1, 1]), r"shape \(2,\) and `target` \(3,\)"),
        (lambda t: F.recall(torch.eye(3), [0, 1, 2], 4), r"scores \(N, 4, ...\)"),
        (lambda t: F.recall(torch.ones(2, 5, 3), torch.ones(2, 5), 3), "movedim"),
        (lambda t: F.recall(torch.eye(2), torch.eye(2), 2), "one-hot"),
        (lambda t: F.mauc(torch.eye(3), torch.eye(3)), "one-hot"),
        (lambda t: F.recall(torch.eye(3).long(), torch.eye(3).long()), "one-hot"),
        (lambda t: F.recall(torch.eye(3).bool(), torch.eye(3).bool(), 3), "one-hot"),
        (lambda t: F.recall(t([[math.nan, 0.7]]), [1], threshold=0.3), "must not hold NaN"),
        (lambda t: F.recall(t([[-3, 0.7]]), [1], threshold=0.3), "input_format"),
        (lambda t: F.recall(t([0, 1]), [0, 1], ignore_index=2**70), "`ignore_index` must be from"),
        (lambda t: F.recall(t([0, 1]), [0, 1], sample_weight=[1]), "one weight for each sample"),
        (lambda t: F.mauc(t([0, 1, 2]), [0, 1, 2], 3), "needs scores"),
        (lambda t: F.mauc(t([0.1, 0.2, 0.3]), [0, 1, 2]), "number of classes"),
        (lambda t: F.mauc(t([-0.01, 0.5]), [0, 1]), "input_format"),
        (lambda t: F.mauc(t([2**60, 2**60 + 1]), [0, 1], input_format="raw"), "2\\*\\*53"),
        (lambda t: F.sample_f1(t([[1, 0]]), [[2, 0]]), "`target` must be whole labels from 0 to 1"),
        (lambda t: F.sample_f1(t([[2, 0]]), [[1, 0]]), "`preds` must be whole labels from 0 to 1"),
        (lambda t: F.sample_f1(t([[2.0, 0]]), [[1, 0]]), "input_format"),
        (lambda t: F.sample_f1(t([1, 0]), [1, 0]), r"shape \(N, L\)"),
        (lambda t: F.sample_f1(t([[1, 0]]), [[1, 0]], 3), r"shape \(N, 3\)"),
        (lambda t: F.recall(t([0, 1]), np.ma.array([0, 1], mask=[0, 1])), "masked"),
        (lambda t: F.recall(t([0, 1]), t([0, 1], device="meta")), "`target` is on meta"),
    ],
)
def test_bad_data(call, message, device):
    with pytest.raises(ValueError, match=message):
        call(torch.tensor)


@pytest.mark.parametrize(
    "target",
    [
        ["cat", "dog"],
        [[0], [1, 1]],
        None,
        pd.Series([0, None], dtype="boolean"),
        torch.tensor([0j, 1j]),
    ],
)
def test_data_that_is_not_numbers(target):
    with pytest.raises(TypeError, match="`target` must"):
        F.recall([0, 1], target)


@pytest.mark.parametrize(
    ("cls", "size", "options", "message"),
    [
        (tm.Recall, 1, {}, "`num_classes` must be from 2"),
        (tm.Recall, 2.0, {}, "`num_classes` must be an integer"),
        (tm.Recall, 3, {"average": "mean"}, "`average` must be one of"),
        (tm.Recall, 3, {"average": "binary"}, "needs two classes"),
        (tm.Recall, 2, {"ignore_index": 1}, "leaves out"),
        (tm.Recall, 3, {"zero_division": "agree"}, "`zero_division` must be 0, 1 or"),
        (tm.Recall, 3, {"input_format": "auto"}, "`input_format` must be one of"),
        (tm.Recall, 3, {"ignore_index": 0.5}, "`ignore_index` must be an integer"),
        (tm.Recall, 3, {"threshold": 0.3}, "two classes only"),
        (tm.Recall, 2, {"threshold": [0.3, 0.4]}, "`threshold` must be one number"),
        (tm.Recall, 2, {"top_k": 2}, "top_k"),
        (tm.GMean, 3, {"correction": 2}, "`correction` must be from 0 to 1"),
        (tm.MMCC, 3, {"average": "weighted"}, "`average` must be one of"),
        (tm.MAUC, 3, {"average": "micro"}, "`average` must be one of"),
        (tm.ConfusionMatrix, 3, {"normalize": True}, "`normalize` must be one of"),
        (tm.SampleF1, 0, {}, "`num_labels` must be from 1"),
        (tm.SampleF1, 3, {"threshold": 2.0, "input_format": "logits"}, "is a probability"),
        (tm.SampleF1, 3, {"threshold": math.nan}, "`threshold` must be a number"),
        (tm.SampleF1, 3, {"threshold": [0.1, 0.2]}, "each of the 3 labels"),
        (tm.SampleF1, 3, {"input_format": "raw"}, "no default `threshold`"),
    ],
)
def test_bad_options(cls, size, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cls(size, **options)


@each("mmcc", "confusion_matrix", "mauc")
def test_a_table_that_cannot_fit_is_refused(row):
    with pytest.raises(ValueError, match=r"74\.51 GiB, above the limit of 4 GiB"):
        row.cls(100_000)


def test_one_column_and_two_do_not_mix(device):
    metric = tm.MAUC(2)
    metric.update([0.2, 0.7], [0, 1])
    for method in (metric.update, metric.forward):
        with pytest.raises(ValueError, match="one column in some batches"):
            method([[0.1, 0.9]], [0])
    assert metric.compute() == 1


@each_statistic
@each_bad_value
def test_faults_are_counted_where_looking_would_stall(row, argument, value, message, deferred):
    metric = row.cls(SIZE)
    assert metric(*spoiled(row, argument, value)).isnan()
    metric.update(*spoiled(row, argument, value))
    assert_close(metric(*row.data()), row.function(*row.data()))
    with pytest.raises(ValueError, match=f"{message}.* 2 of the batches"):
        metric.compute()
    with pytest.raises(ValueError, match="sample 199"):
        row.function(
            *spoiled(row, argument, value)[:2], sample_weight=spoiled(row, argument, value)[2]
        )
    metric.reset()
    metric.update(*row.data())
    assert_close(metric.compute(), row.function(*row.data()))
