"""Paired comparisons."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

import tensormetrics as tm
from tests import references
from tests.table import ROWS, SIZE, arrays, multiclass, multilabel, weights

each_scalar = pytest.mark.parametrize(
    "row", [row for row in ROWS if row.key != "confusion_matrix"], ids=lambda row: row.key
)


def blurred(preds, amount):
    noise = torch.tensor(np.random.default_rng(1).uniform(size=preds.shape))
    return ((1 - amount) * preds + amount * noise).float()


@each_scalar
def test_a_clearly_worse_model(row, device):
    a, target, weight = *row.data(600), weights(600)
    b, options = blurred(a, 0.8), {"sample_weight": weight, "ignore_index": -1}
    target[::11] = -1
    result = tm.compare(row.key, a, b, target, **options)
    expected = row.function(a, target, **options) - row.function(b, target, **options)
    assert result.difference == pytest.approx(expected.item(), abs=1e-12)
    assert result.low < result.difference < result.high
    assert result.low * result.high > 0
    assert result.p_value < 1e-3
    mirrored = tm.compare(row.function, b, a, target, **options)
    assert mirrored.low == pytest.approx(-result.high, abs=0.01)


@each_scalar
def test_identical_predictions(row):
    preds, target = row.data()
    result = tm.compare(row.key, preds, preds, target)
    assert (result.difference, result.p_value) == (0, 1)
    assert result.low < 0 < result.high


@pytest.mark.parametrize("classes", [2, SIZE])
def test_delong_against_brute_force(classes, device):
    a, target = multiclass(200, classes)
    b = blurred(a, 0.3)
    error = references.delong_variance(*arrays(a, target, b), lone=classes == 2) ** 0.5
    result = tm.compare("mauc", *((a[:, 1], b[:, 1]) if classes == 2 else (a, b)), target)
    assert result.standard_error == pytest.approx(error, rel=1e-10)
    if classes == 2:
        assert result.p_value == pytest.approx(2 * stats.norm.sf(abs(result.difference) / error))


def test_a_multilabel_difference_is_a_paired_t_test():
    a, target = multilabel(150, SIZE)
    b = blurred(a, 0.2)
    errors = [((preds > 0.5) != target).double().mean(1) for preds in (a, b)]
    result, test = tm.compare("hamming_loss", a, b, target), stats.ttest_rel(*errors)
    assert result.p_value == pytest.approx(test.pvalue, rel=1e-3)
    assert (result.low, result.high) == pytest.approx(test.confidence_interval(), abs=1e-5)


def test_a_count_difference_depends_on_the_discordant_samples():
    target = np.arange(4000) % 2
    a, b = target.copy(), target.copy()
    a[:1030], b[:1000], b[2000:2050] = 1 - a[:1030], 1 - b[:1000], 1 - b[2000:2050]
    result = tm.compare("accuracy", a, b, target)
    assert result.standard_error == pytest.approx(math.sqrt(30 + 50) / 4000, rel=0.06)
    names = np.array(["no", "yes"])
    assert (
        tm.compare("accuracy", names[a], names[b], names[target], class_names=["no", "yes"])
        == result
    )


def test_options_and_their_errors():
    a, b, target = [0.3, 0.1, 0.4, 0.2], [0.1, 0.3, 0.2, 0.4], [1, 0, 1, 0]
    assert tm.compare("recall", a, b, target, threshold=0.25).difference == 1
    assert 0 < tm.compare("mauc", a, b, target).p_value < 1
    assert math.isnan(tm.compare("recall", [], [], []).p_value)
    for metric, options, message in [
        ("auc", {}, "`metric` must be one of"),
        ("mauc", {"threshold": 0.3}, "mauc has no option threshold"),
        ("mauc", {"bins": 99}, "needs the exact scores"),
        ("recall", {"average": None}, "one value is needed"),
        ("mcc", {"input_format": "raw"}, "no default `threshold`"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            tm.compare(metric, a, b, target, **options)


def test_classes_of_one_sample_give_about_mcnemars_p_value():
    target = np.arange(100)
    a, b = (
        np.where(hit, target, (target + 1) % 100) for hit in (target < 70, abs(target - 52) < 33)
    )
    expected = stats.binomtest(20, 35).pvalue
    assert tm.compare("accuracy", a, b, target).p_value == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize("names", [{"a", "b"}, {0: "a", 1: "b"}, ["a", "b", "a"]])
def test_class_names_must_be_distinct_and_in_order(names):
    with pytest.raises((TypeError, ValueError), match="`class_names` must"):
        tm.compare("mauc", [0.1, 0.9], [0.2, 0.8], ["a", "b"], class_names=names)


def test_scores_and_labels_are_paired_across_blocks(monkeypatch):
    preds, target = multiclass(300, SIZE)
    other = blurred(preds, 0.5).argmax(1)
    whole = tm.compare("mcc", preds, other, target)
    monkeypatch.setattr("tensormetrics._inputs.sources._BLOCK_ELEMENTS", 400)
    assert tm.compare("mcc", preds, other, target) == whole
