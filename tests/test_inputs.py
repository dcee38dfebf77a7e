"""Data as users hold it gives the result of a clean tensor."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch

from tensormetrics import functional as F
from tests.table import SIZE, arrays, assert_close, each, each_statistic, weights

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.int16, torch.int32, torch.int64]
INTEGERS += [torch.uint8, torch.uint16, torch.uint32, torch.uint64]


@each_statistic
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float8_e5m2], ids=str)
def test_score_dtypes(row, dtype, device):
    preds, target = row.data()
    preds = preds.to(dtype)
    assert_close(row.cls(SIZE)(preds, target), row.function(preds.double(), target))


@each("recall", "mauc", "sample_f1")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, *INTEGERS], ids=str)
def test_target_and_weight_dtypes(row, dtype, device):
    preds, target = row.data()
    weight = torch.arange(200) % 3 + 1
    expected = row.function(preds, target, sample_weight=weight.double())
    assert_close(row.cls(SIZE, ignore_index=9)(preds, target.to(dtype), weight.to(dtype)), expected)


@each("recall", "mauc", "sample_f1")
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.uint16, torch.int64], ids=str)
def test_integer_predictions(row, dtype, device):
    preds, target = row.data(size=2)
    preds = preds > 0.4
    expected = row.function(preds.float(), target)
    assert_close(row.function(preds.to(dtype), target.bool()), expected)
    assert_close(row.cls(2)(preds.to(dtype), target.bool()), expected)


@each("recall")
def test_float_labels_and_single_samples(row, device):
    preds, target = row.data()
    assert_close(
        row.function(preds.argmax(1).double(), target.double()), row.function(preds, target)
    )
    assert_close(row.cls(SIZE)(preds[0], target[0]), row.cls(SIZE)(preds[:1], target[:1]))
    assert_close(row.function(preds, target[:, None]), row.function(preds, target))


def test_binary_masks(device):
    scores = torch.tensor([0.9, 0.2, 0.7, 0.1, 0.3, 0.8]).view(2, 1, 3)
    target = torch.tensor([1, 1, 0, 0, 1, 1]).view(2, 1, 3)
    assert F.recall(scores, target, 2) == F.recall(scores, target[:, 0]) == 0.5
    assert F.recall(scores, target) == F.recall(scores[:, 0], target[:, 0], 2) == 0.5


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def frame(array):
    return pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)


def record_field(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


CONTAINERS = {
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "pandas": frame,
    "nullable pandas": lambda array: frame(array).convert_dtypes(),
    "objects": lambda array: array.astype(object),
    "negative strides": lambda array: array[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "long double": lambda array: array.astype(np.longdouble),
    "record field": record_field,
    "every other row": lambda array: torch.tensor(array).repeat_interleave(2, 0)[::2],
    "sparse": lambda array: torch.tensor(array).to_sparse(),
    "parameter": lambda array: torch.nn.Parameter(torch.tensor(array).double()),
}


@each_statistic
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(row, container, cpu_path):
    data = *row.data(), weights(200)
    expected = row.function(*data[:2], sample_weight=data[2])
    held = [CONTAINERS[container](array) for array in arrays(*data)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_close(row.function(*held[:2], sample_weight=held[2]), expected)
        value = row.cls(SIZE)(*held)
    assert_close(value, expected)
    assert not value.requires_grad


def test_lists_keep_double_precision(cpu_path):
    assert F.mauc([0.5, 0.5 + 1e-12], [0, 1]) == 1
    assert F.recall([0.3], [1], threshold=0.3) == 0


@each_statistic
def test_inputs_are_left_as_they_were(row, device):
    data = *row.data(), weights(200)
    copies = [tensor.clone() for tensor in data]
    row.cls(SIZE, input_format="logits", ignore_index=0)(*data)
    row.function(*data[:2], sample_weight=data[2], input_format="logits", ignore_index=0)
    assert all(map(torch.equal, data, copies))
    assert all(tensor.untyped_storage().resizable() for tensor in data)


def test_a_tensor_as_ignore_index_and_a_lazy_negation():
    labels = torch.tensor([0, 1, 255])
    assert F.confusion_matrix(labels, labels, ignore_index=labels[-1]).shape == (2, 2)
    negated = torch._neg_view(torch.tensor([1.0, 2.0]))
    assert F.mauc(negated, [0, 1], input_format="raw") == 0


def test_options_that_change_in_place_are_read_anew():
    threshold = torch.tensor([0.5, 0.6])
    assert F.hamming_loss([[0.3, 0.3]], [[1, 1]], threshold=threshold) == 1
    assert F.hamming_loss([[0.3, 0.3]], [[1, 1]], threshold=threshold.sub_(0.4)) == 0
