"""Binned AUC, and its guarantee."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import tensormetrics as tm
from tensormetrics import functional as F
from tests.table import SIZE, assert_close, each, multiclass, weights
from tests.test_kernels import assert_paths_agree, draw, dtypes, row_counts, seeds, spreads

coarse = pytest.mark.filterwarnings("ignore::tensormetrics.CoarseBinsWarning")


@coarse
@pytest.mark.filterwarnings("ignore::tensormetrics.AbsentClassWarning")
@each("scores")
@pytest.mark.parametrize("input_format", ["probs", "logits", "raw"])
@given(
    seed=seeds, rows=row_counts, columns=st.sampled_from([1, 2, 3, 17]), spread=spreads,
    dtype=dtypes, bins=st.sampled_from([2, 3, 17, 300, 4096]), weighted=st.booleans(),
    ignoring=st.booleans(), average=st.sampled_from(["macro", "weighted", None]),
)  # fmt: skip
def test_the_exact_value_lies_within_the_bound(
    row, input_format, seed, rows, columns, spread, dtype, bins, weighted, ignoring, average
):
    classes = max(columns, 2)
    (preds, target), options = draw(
        seed, (rows, columns), spread, dtype, rows, classes, weighted, ignoring
    )
    preds = preds.sigmoid() if input_format == "probs" else preds
    options |= {"input_format": input_format, "average": average}
    exact = row.function(preds, target, **options)
    assert_paths_agree(row.function, preds, target, bins=bins, **options)
    weight = options.pop("sample_weight")
    metric = row.cls(classes, bins=bins, **options)
    assert_close(metric(preds, target, weight), metric.compute())
    error = (metric.compute() - exact).abs()
    assert torch.equal(metric.compute().isnan(), exact.isnan())
    assert (error <= metric.error_bound())[~exact.isnan()].all()


@each("scores")
@pytest.mark.parametrize("scale", [1, 2, 4, 8])
@pytest.mark.parametrize(("classes", "lead"), [(2, 1.55), (10, 1.95)])
@pytest.mark.parametrize("input_format", ["logits", "probs"])
def test_the_bound_is_tight_at_any_confidence(row, scale, classes, lead, input_format):
    rng = np.random.default_rng(0)
    target = rng.integers(classes, size=20_000)
    logits = (
        torch.tensor(rng.normal(size=(20_000, classes)) + lead * np.eye(classes)[target]) * scale
    )
    metric = row.cls(classes, bins=4096, input_format=input_format)
    metric.update(logits if input_format == "logits" else logits.softmax(1), target)
    assert 0.92 < metric.compute() < 0.96
    assert metric.error_bound() <= 5e-4


def test_a_rare_class_with_tiny_scores(device):
    assert F.mauc([0.001, 0.002, 0.003, 0.004], [0, 0, 1, 1], bins=4096) == 1


def test_a_coarse_result_warns_in_compute_only(device):
    metric = tm.MAUC(2, bins=16)
    assert metric([0.51, 0.52], [0, 1]) == 0.5
    with pytest.warns(tm.CoarseBinsWarning, match=r"0\.500 from the exact.*more `bins`"):
        metric.compute()


def test_an_exact_auc_has_no_error(device):
    metric = tm.MAUC(SIZE)
    metric.update(*multiclass(50, SIZE))
    assert metric.error_bound() == 0


@each("scores")
def test_batches_merges_and_saving(row, device):
    data, first, second = (*row.data(), weights(200)), *(row.cls(SIZE, bins=4096) for _ in "ab")
    (sums,) = first._store.state
    first(*(tensor[:70] for tensor in data))
    assert first._store.state[0] is sums  # `forward` made no copy
    second.update(*(tensor[70:] for tensor in data))
    first.merge_state(second)
    first.persistent(True)
    second.load_state_dict(first.state_dict())
    assert_close(second.compute(), row.function(*data[:2], sample_weight=data[2], bins=4096))


def test_a_fault_at_the_end_of_a_large_batch_changes_nothing(cpu_path):
    metric, (preds, target) = tm.MAUC(SIZE, bins=4096), multiclass(900_000, SIZE)
    before = metric(preds[:50], target[:50])
    preds[-1] = math.nan
    with pytest.raises(ValueError, match="sample 899999 has nan"):
        metric.update(preds, target)
    assert_close(metric.compute(), before)


def test_one_column_and_two_do_not_mix(device):
    metric = tm.MAUC(2, bins=4096)
    metric.update([0.2, 0.7], [0, 1])
    metric.update([[0.1, 0.9]], [0])
    with pytest.raises(ValueError, match="one column in some batches"):
        metric.compute()


def test_a_state_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"30\.52 GiB.*limit of 4 GiB. Pass `bins=536`"):
        tm.MAUC(1000, bins=4096)
    with torch.device("meta"):
        assert tm.MAUC(1000, bins=536).num_classes == 1000
    with pytest.raises(ValueError, match="`bins` must be from 2"):
        tm.OneVsRestAUC(3, bins=1)
