"""Values against scikit-learn, imbalanced-learn and brute force."""

import math

import numpy as np
import pytest
import torch
from sklearn import metrics

from tensormetrics import functional as F
from tests import references
from tests.table import arrays, assert_close, each, multiclass, multilabel, weights

pytestmark = pytest.mark.usefixtures("device")
weighted_or_not = pytest.mark.parametrize("weighted", [False, True])


@each()
@weighted_or_not
@pytest.mark.parametrize(("rows", "size"), [(300, 3), (40, 17), (150, 40)])
def test_every_option(row, weighted, rows, size):
    data = *row.data(rows, size), weights(rows) if weighted else None
    for options in [{}, *row.options]:
        expected = row.reference(*arrays(*data), **options)
        assert_close(row.function(*data[:2], sample_weight=data[2], **options), expected)
        assert_close(row.cls(size, **options)(*data), expected)


@each("precision", "recall", "f1")
def test_classes_missing_from_targets_or_predictions(row):
    target, preds = torch.tensor([0, 0, 1, 1, 2, 5]), torch.tensor([0, 3, 1, 0, 0, 5])
    for options in row.options:
        labels = {"labels": range(7)} if options["average"] is None else {}
        expected = row.reference(*arrays(preds, target), **options, **labels)
        assert_close(row.function(preds, target, 7, **options), expected)
        expected = row.reference(np.array([1, 1]), np.array([0, 0]), **options, **labels)
        assert_close(row.function(torch.tensor([1, 1]), [0, 0], 7, **options), expected)


@each("precision", "recall", "f1")
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_an_ignored_class_is_like_leaving_it_out_of_labels(row, average):
    preds, target = multiclass(200, 4)
    kept = target != 1
    expected = row.reference(*arrays(preds[kept], target[kept]), average=average, labels=[0, 2, 3])
    assert_close(row.function(preds, target, average=average, ignore_index=1), expected)


@each("counts")
@weighted_or_not
@pytest.mark.parametrize("threshold", [None, 0.3])
def test_two_classes_in_every_form(row, weighted, threshold):
    columns, target = multiclass(200, 2)
    columns[columns == 0.5] = 0.25  # as logits, these would be a hair from even
    columns[:, 0] = 1 - columns[:, 1]
    score, weight = columns[:, 1], weights(200) if weighted else None
    labels = (score > (threshold or 0.5)).long()
    binary = {"average": "binary"} if row.key in ("precision", "recall", "f1") else {}
    expected = row.reference(*arrays(torch.eye(2)[labels], target, weight), **binary)
    forms = [(form, "probs") for form in (columns, score, score[:, None], labels, labels.bool())]
    forms += [(score.logit(), "logits"), (columns.log() + 3, "logits")]
    for preds, input_format in forms:
        options = {"input_format": input_format, "threshold": threshold, "sample_weight": weight}
        assert_close(row.function(preds, target, **options), expected)
    raw = {"input_format": "raw", "threshold": 8 * (threshold or 0.5), "sample_weight": weight}
    assert_close(row.function(8 * score, target, **raw), expected)


@each("scores")
@weighted_or_not
def test_binary_auc_in_every_form(row, weighted):
    columns, target = multiclass(300, 2)
    score, weight = columns[:, 1], weights(300) if weighted else None
    columns[:, 0] = 1 - score
    y, s, w = arrays(target, score, weight)
    expected = metrics.roc_auc_score(y, s, sample_weight=w)
    forms = [(columns, "probs"), (score, "probs"), (score[:, None], "probs")]
    forms += [(score.logit(), "logits"), (columns.log(), "logits"), ((256 * score).long(), "raw")]
    for preds, input_format in forms:
        value = row.function(preds, target, input_format=input_format, sample_weight=weight)
        assert_close(value, expected)
    vector = row.function(score, target, average=None, sample_weight=weight)
    assert_close(vector[~vector.isnan()], [expected, expected])


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_mauc_is_one_vs_one(average):
    preds, target = multiclass(3000, 7)
    preds = (preds.double() + torch.tensor(np.random.default_rng(0).random((3000, 7)))).softmax(1)
    expected = metrics.roc_auc_score(*arrays(target, preds), multi_class="ovo", average=average)
    assert_close(F.mauc(preds, target, average=average), expected)


@each("scores")
@pytest.mark.parametrize("scale", [1e-9, 1, 30, 1000])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_auc_from_logits(row, scale, dtype):
    _, target = multiclass(120, 6)
    noise = torch.tensor(np.random.default_rng(1).normal(size=(120, 6)))
    logits = (scale * (noise + torch.eye(6)[target])).to(dtype)
    z, y = arrays(logits.double(), target)
    expected = row.reference(references.log_odds(z), y)
    assert_close(row.function(logits, target, input_format="logits"), expected, 1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (F.sample_jaccard, metrics.jaccard_score),
        (F.sample_precision, metrics.precision_score),
        (F.sample_recall, metrics.recall_score),
        (F.sample_f1, metrics.f1_score),
    ],
)
@pytest.mark.parametrize("zero_division", [0, 1])
def test_sample_averages_of_scikit_learn(ours, theirs, zero_division):
    preds, target, weight = *multilabel(300, 6), weights(300)
    y, p, w = arrays(target, preds > 0.5, weight)
    expected = theirs(y, p, average="samples", zero_division=zero_division, sample_weight=w)
    assert_close(ours(preds, target, zero_division=zero_division, sample_weight=weight), expected)


def test_hamming_loss_and_subset_accuracy_of_scikit_learn():
    preds, target = multilabel(300, 6)
    y, p = arrays(target, preds > 0.5)
    assert_close(F.hamming_loss(preds, target), metrics.hamming_loss(y, p))
    assert_close(F.subset_accuracy(preds, target), metrics.accuracy_score(y, p))


@each("sets")
@pytest.mark.parametrize("labels", [1, 4, 37, 300])
def test_thresholds_by_label_and_ignored_cells(row, labels):
    rng = np.random.default_rng(2)
    preds, target, weight = *multilabel(80, labels), weights(80)
    target[torch.tensor(rng.random((80, labels)) < 0.3)] = -100
    target[:3], weight[:3] = -100, math.nan
    threshold = rng.uniform(0.2, 0.8, labels)
    expected = row.reference(*arrays(preds, target, weight), threshold=threshold)
    options = {"threshold": threshold, "ignore_index": -100}
    assert_close(row.function(preds, target, sample_weight=weight, **options), expected)
    from_logits = row.cls(labels, input_format="logits", **options)
    assert_close(from_logits(preds.double().logit(), target, weight), expected)
