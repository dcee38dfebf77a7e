"""What holds for every metric."""

import inspect
import math

import pytest
import torch
import torchmetrics

import tensormetrics as tm
from tests.table import ROWS, SIZE, assert_close, each, each_statistic, weights

pytestmark = pytest.mark.usefixtures("device")


def test_the_table_lists_every_metric():
    exported = [getattr(tm, name) for name in tm.__all__]
    classes = {c for c in exported if inspect.isclass(c) and issubclass(c, torchmetrics.Metric)}
    assert classes == {row.cls for row in ROWS}
    assert set(tm.functional.__all__) == {row.key for row in ROWS}


@each()
def test_a_class_and_its_function_take_the_same_options(row):
    def options(callable_):
        parameters = inspect.signature(callable_).parameters.values()
        return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}

    assert options(row.function) == options(row.cls) | {"sample_weight": None, "progress": False}


@each()
def test_direction(row):
    expected = {"hamming_loss": False, "confusion_matrix": None}.get(row.key, True)
    assert row.cls.higher_is_better is expected


@each()
@pytest.mark.parametrize("batch_size", [1, 64])
def test_batching_and_order_do_not_matter(row, batch_size, device):
    preds, target = row.data()
    metric = row.cls(SIZE)
    for step, rows in enumerate(torch.arange(200).flip(0).split(batch_size)):
        (metric if step % 3 else metric.update)(preds[rows], target[rows])
    assert_close(metric.compute(), row.function(preds, target))
    assert metric.compute().device == device


@each()
def test_forward_returns_the_value_of_its_batch(row):
    metric = row.cls(SIZE)
    metric.update(*row.data(seed=1))
    assert_close(metric(*row.data(seed=2)), row.function(*row.data(seed=2)))


@each()
def test_whole_weights_equal_repeated_rows(row):
    preds, target = row.data()
    repeats = (torch.arange(200) + 1) % 7
    expected = row.function(
        preds.repeat_interleave(repeats, 0), target.repeat_interleave(repeats, 0)
    )
    assert_close(row.function(preds, target, sample_weight=repeats), expected)


@each()
def test_only_some_batches_have_weights(row):
    preds, target, weight = *row.data(), weights(200)
    weight[:90] = 1
    metric = row.cls(SIZE)
    metric.update(preds[:90], target[:90])
    metric.update(preds[90:], target[90:], sample_weight=weight[90:])
    assert_close(metric.compute(), row.function(preds, target, sample_weight=weight))


@each("recall", "gmean", "mcc", "mmcc", "scores", "sample_f1")
@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_the_scale_of_weights_does_not_matter(row, scale):
    preds, target, weight = *row.data(), weights(200)
    expected = row.function(preds, target, sample_weight=weight)
    assert_close(row.function(preds, target, sample_weight=weight * scale), expected)


@each()
@pytest.mark.parametrize("junk", [math.nan, -100])
def test_ignored_rows_are_neither_checked_nor_counted(row, junk):
    preds, target, weight = *row.data(), weights(200)
    expected = row.function(preds[:150], target[:150], sample_weight=weight[:150])
    preds[150:], target[150:], weight[150:] = junk, -100, junk
    assert_close(row.function(preds, target, ignore_index=-100, sample_weight=weight), expected)
    assert_close(row.cls(SIZE, ignore_index=-100)(preds, target, weight), expected)


@each()
def test_no_samples(row):
    preds, target = row.data()
    nothing = torch.zeros(SIZE, SIZE) if row.key == "confusion_matrix" else math.nan
    metric = row.cls(SIZE, ignore_index=-1)
    with pytest.warns(UserWarning, match="before `update"):
        assert_close(metric.compute(), nothing)
    assert_close(metric(preds[:0], target[:0]), nothing)
    assert_close(metric([], []), nothing)
    assert_close(metric(preds, torch.full_like(target, -1)), nothing)
    assert_close(metric(preds, target, torch.zeros(200)), nothing)
    assert_close(row.function(preds[:0], target[:0]), nothing)
    metric.update(preds, target)
    assert_close(metric.compute(), row.function(preds, target))


@each()
def test_a_perfect_prediction_is_perfect(row):
    _, target = row.data()
    preds = target.float() if row.kind == "sets" else torch.eye(SIZE)[target]
    options = {"normalize": "true"} if row.key == "confusion_matrix" else {}
    best = {"hamming_loss": 0, "confusion_matrix": torch.eye(SIZE)}.get(row.key, 1)
    assert (row.function(preds, target, **options) == best).all()
    weighted = row.function(preds, target, sample_weight=weights(200), **options)
    assert_close(weighted, best)
    assert weighted.max() <= 1


@each("counts", "scores")
def test_extra_dimensions_are_more_samples(row):
    preds, target, weight = *row.data(240), weights(240)
    images, masks = preds.view(4, 6, 10, SIZE).movedim(-1, 1).contiguous(), target.view(4, 6, 10)
    expected = row.function(preds, target, sample_weight=weight)
    assert_close(row.function(images, masks, sample_weight=weight.view(4, 6, 10)), expected)
    assert_close(row.cls(SIZE)(images, masks[:, None], weight.view(4, 1, 6, 10)), expected)
    by_image = row.function(preds, target, sample_weight=weight[:4].repeat_interleave(60))
    assert_close(row.cls(SIZE)(images, masks, weight[:4]), by_image)
    if row.kind == "counts":
        assert_close(row.function(images.argmax(1), masks, sample_weight=weight[:4]), by_image)


@each_statistic
def test_deterministic_mode(row):
    preds, target, weight = *row.data(), weights(200)
    expected = row.function(preds, target, sample_weight=weight)
    torch.use_deterministic_algorithms(True)
    try:
        assert_close(row.cls(SIZE)(preds, target, weight), expected)
    finally:
        torch.use_deterministic_algorithms(False)
