"""Inputs on which a plain implementation gives a wrong number."""

import itertools
import math
import warnings
from fractions import Fraction

import pytest
import torch

import tensormetrics as tm
from tensormetrics import functional as F
from tests.table import assert_close, each, multiclass

pytestmark = pytest.mark.usefixtures("device")
tensor = torch.tensor


def test_logits_are_never_guessed():
    batches = [(tensor([0.8, 0.9]), tensor([0, 0])), (tensor([1.1, 1.2]), tensor([1, 1]))]
    from_logits, from_probs = tm.MAUC(2, input_format="logits"), tm.MAUC(2)

    def run(metric):
        for batch in batches:
            metric.update(*batch)
        return metric.compute()

    assert run(from_logits) == 1
    with pytest.raises(ValueError, match="input_format"):
        run(from_probs)


@pytest.mark.parametrize(("dtype", "start"), [(torch.float32, 20), (torch.bfloat16, 7)])
def test_saturated_logits_do_not_tie(dtype, start):
    logits, target = torch.arange(start, start + 4, dtype=dtype), [0, 0, 1, 1]
    assert F.mauc(logits, target, input_format="logits") == 1
    columns = torch.stack([torch.zeros_like(logits), logits, torch.zeros_like(logits)], 1)
    assert F.mauc(columns[:, :2], target, input_format="logits") == 1
    assert F.mauc(100 * columns, target, input_format="logits", ignore_index=2) == 1


def test_shifted_logits_tie():
    logits = tensor([[0.0, 1, 2], [10, 11, 12], [-7, -6, -5]])
    assert_close(F.ovr_auc(logits, [0, 1, 2], input_format="logits", average=None), [0.5] * 3)


@pytest.mark.parametrize("own", [-3.0, 0.3, 1.7, 9.0])
@pytest.mark.parametrize("scale", [1, 1e-7])
def test_the_order_of_other_logits_does_not_show(own, scale):
    rows = [[own, *others] for others in itertools.permutations([0.1, 0.7, 1.7, -2.3, -19.0])]
    target = torch.arange(len(rows)) % 6
    logits = scale * tensor(rows, dtype=torch.float64)
    assert F.ovr_auc(logits, target, input_format="logits", average=None)[0] == 0.5


def test_infinite_logits():
    inf = math.inf
    logits = tensor([[2, -inf, 1], [-inf, 0, -inf], [0, 1, inf], [-inf, -inf, -inf]])
    assert F.mauc(logits, [0, 1, 2, 0], input_format="logits") == 1
    assert F.accuracy(logits, [0, 1, 2, 0], input_format="logits") == 1
    assert F.mauc(logits[:, :2], [0, 1, 1, 0], input_format="logits") == 1


def test_thresholds_are_not_rounded():
    half = torch.bfloat16
    assert F.recall(tensor([0.30078], dtype=half), [1], threshold=0.3) == 1
    assert F.recall(tensor([0.005], dtype=half), [1], input_format="logits") == 1
    scores = tensor([[0.30078, 0.30078]], dtype=half)
    assert F.subset_accuracy(scores, [[1, 1]], threshold=0.3) == 1
    assert F.subset_accuracy(scores, [[1, 0]], threshold=[0.3, 0.301]) == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("threshold", [0.0, 0.1, -0.1, 0.5, 1e-7, -1e-45, 1e5, -1e39, math.inf])
def test_scores_next_to_a_threshold(dtype, threshold):
    nearest, inf = tensor(threshold, dtype=torch.float64).to(dtype), tensor(math.inf, dtype=dtype)
    scores = torch.stack([-inf, nearest.nextafter(-inf), nearest, nearest.nextafter(inf), inf])
    expected = scores.double() > threshold
    options = {"input_format": "raw", "threshold": threshold}
    assert F.accuracy(scores, expected, **options) == 1
    assert F.subset_accuracy(scores[None], expected[None], **options) == 1


@pytest.mark.parametrize(
    ("scores", "dtype", "expected"),
    [
        ([1e-12, 2e-12, 3e-12, 4e-12], torch.float32, 1),
        ([0.1, 0.5, 0.5, 0.9], torch.float32, 0.875),
        ([0.5 + step * 1e-12 for step in range(4)], torch.float64, 1),
        ([-0.0, -0.0, 0.0, 0.0], torch.float32, 0.5),
        ([0.0, -0.0, -0.0, 0.0], torch.float64, 0.5),
    ],
)
def test_close_scores_and_ties(scores, dtype, expected):
    assert F.mauc(tensor(scores, dtype=dtype), [0, 0, 1, 1]) == expected


def test_batches_of_different_dtypes_rank_together():
    metric = tm.MAUC(2)
    metric.update(tensor([0.5], dtype=torch.bfloat16), [0])
    metric.update(tensor([0.5 + 2**-11], dtype=torch.float16), [0])
    metric.update(tensor([0.5 + 2**-11 + 1e-12], dtype=torch.float64), [1])
    assert metric.compute() == 1


def test_rounding_is_not_an_error():
    preds, target = multiclass(100, 7)
    rounded = preds.softmax(1).bfloat16()
    assert_close(F.mauc(rounded, target), F.mauc(rounded.double(), target, input_format="raw"))
    assert F.mauc(tensor([-1e-7, 1 + 2e-7]), [0, 1]) == 1
    assert F.sample_f1(tensor([[1.0078]], dtype=torch.bfloat16), [[1]]) == 1


def test_the_range_does_not_matter_to_an_argmax_and_ties_go_first():
    assert F.accuracy(tensor([[-5.0, 7, 7], [3, 3, 3], [-0.0, 0, -1]]), [1, 0, 0]) == 1


@pytest.mark.parametrize("function", [F.mcc, F.mmcc])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1e7, 1, 1, 3], (3e7 - 1) / (4e7 + 4)),
        ([1e15, 1, 1, 3], 0.75),
        ([1e14, 0.1, 0.1, 0.3], 0.75),
        ([3e9, 1e9, 1e9, 3e9], 0.5),
    ],
)
def test_mcc_neither_cancels_nor_overflows(function, cells, expected):
    assert_close(function(tensor([0, 1, 0, 1]), [0, 0, 1, 1], sample_weight=cells), expected)


def test_counts_are_exact_to_two_to_the_53():
    metric = tm.ConfusionMatrix(2)
    metric.update([0], [0], [2**53 - 1])
    metric.update([0], [0])
    assert int(metric.compute()[0, 0]) == 2**53


def test_a_missed_rare_positive_is_not_averaged_away():
    assert F.recall(torch.zeros(100, dtype=torch.long), [1] + [0] * 99) == 0


@pytest.mark.parametrize("function", [F.mcc, F.mmcc])
@pytest.mark.parametrize("weight", [None, [0.1, 0.7, 0.3]])
def test_mcc_of_a_constant_predictor(function, weight):
    data = tensor([0, 0, 0]), [0, 0, 1]
    assert function(*data, sample_weight=weight) == 0
    assert function(*data, sample_weight=weight, zero_division=math.nan).isnan()


def test_gmean_does_not_underflow():
    classes = torch.arange(2000)
    assert_close(F.gmean(torch.cat([classes, classes.roll(1)]), classes.repeat(2)), 0.5)


def test_gmean_with_a_recall_of_zero():
    assert F.gmean(tensor([0, 0]), [0, 1]) == 0
    assert_close(F.gmean(tensor([0, 0]), [0, 1], correction=0.04), 0.2)


def test_gmean_leaves_out_a_class_that_is_only_predicted():
    with pytest.warns(tm.AbsentClassWarning, match="sample: 2\\."):
        assert_close(F.gmean(tensor([0, 0, 1, 2]), [0, 0, 1, 1]), math.sqrt(0.5))


@each("gmean", "mmcc", "scores")
def test_absent_classes_are_left_out_with_one_warning(row):
    metric = row.cls(4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert metric(torch.eye(4)[[0, 2]], [0, 2]) == 1
        assert not caught
        assert metric.compute() == metric.compute() == 1
    assert [warning.filename for warning in caught] == [__file__]
    assert "no true sample: 1, 3." in str(caught[0].message)


@each("mmcc", "scores")
def test_one_true_class_has_no_pairs(row):
    assert row.cls(3)(torch.eye(3), [1, 1, 1]).isnan()
    assert row.cls(3, average=None)(torch.eye(3), [1, 1, 1]).isnan().all()


def test_an_ignored_class_is_not_averaged():
    data = tensor([0, 1, 0, 2, 2]), [0, 1, 1, 2, 2]
    assert F.recall(*data, ignore_index=0) == 0.75
    assert_close(F.recall(*data, ignore_index=0, average=None), [math.nan, 0.5, 1])
    assert_close(F.gmean(*data, ignore_index=0), math.sqrt(0.5))


def test_an_ignored_label_does_not_count_as_a_class():
    assert F.recall(tensor([0, 1, 0, -100, 9]), [0, 1, 1, 255, 255], ignore_index=255) == 0.5


@pytest.mark.parametrize(
    ("zero_division", "expected"), [("agree", 5 / 6), (0, 1 / 3), (1, 5 / 6), (math.nan, 2 / 3)]
)
def test_empty_label_sets(zero_division, expected):
    preds, target = tensor([[0, 0, 0], [1, 0, 0]]), [[0, 0, 0], [1, 1, 0]]
    assert_close(F.sample_f1(preds, target, zero_division=zero_division), expected)


def test_narrow_integers_do_not_wrap():
    label = tensor([19], dtype=torch.uint8)
    assert F.confusion_matrix(label, label, 20).nonzero().tolist() == [[19, 19]]
    label = tensor([156], dtype=torch.uint8)
    assert F.confusion_matrix(label, label, 300, ignore_index=-100)[156, 156] == 1
    label = tensor([256], dtype=torch.bfloat16)
    assert F.confusion_matrix(label, label, 300, ignore_index=257)[256, 256] == 1


def test_a_huge_class_does_not_swamp_the_rest():
    scores = tensor([[0.5, 0.1, 0.1], [0.1, 0.5, 0.1], [0.9, 0.1, 0.5]])
    value = F.ovr_auc(scores, [0, 1, 2], sample_weight=[1e15, 0.3, 0.1], average=None)
    assert_close(value, [0.75, 1, 1])


@each("precision", "recall", "f1", "gmean", "mcc")
def test_a_hundred_thousand_classes(row):
    metric, labels = row.cls(100_000), torch.arange(100_000)
    assert metric(labels, labels) == metric.compute() == 1
    assert sum(state.nbytes for state in metric.metric_state.values()) < 2.5e6


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    "weight",
    [[1, 1, 6, 1e-20], [1, 1, 7, 1e-40], [1e170, 1, 1, 3], [3e307, 4e307, 6e307, 2e307]],
)
def test_mcc_when_one_side_is_nearly_constant_or_weights_are_extreme(weight, swapped, device):
    sides = [[0, 0, 0, 1], [0, 1, 2, 1]][:: -1 if swapped else 1]
    shares = [Fraction(w) / sum(map(Fraction, weight)) for w in weight]

    def covariance(a, b):
        pairs = itertools.product(zip(a, shares, strict=True), zip(b, shares, strict=True))
        agreeing = sum(share for i, j, share in zip(a, b, shares, strict=True) if i == j)
        return agreeing - sum(u * v for (i, u), (j, v) in pairs if i == j)

    between = covariance(*sides)
    square = between**2 / math.prod(covariance(side, side) for side in sides)
    value = F.mcc(*map(torch.tensor, sides), sample_weight=weight)
    assert abs(value - math.copysign(math.sqrt(square), between)) < 1e-14
