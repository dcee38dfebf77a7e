"""Our metrics inside torchmetrics' collections and wrappers."""

import itertools

import pytest
import torch
from torchmetrics import MetricCollection, wrappers
from torchmetrics.classification import MulticlassAccuracy

import tensormetrics as tm
from tensormetrics import functional as F
from tests.table import ROWS, SIZE, assert_close, each, each_statistic, multiclass

pytestmark = pytest.mark.usefixtures("device")


def test_a_collection_keeps_different_settings_apart():
    metrics = MetricCollection(
        {"low": tm.Recall(2, threshold=0.3), "high": tm.Recall(2, threshold=0.7)}
    )
    metrics.update(torch.tensor([0.9]), torch.tensor([1]))
    metrics.update(torch.tensor([0.5]), torch.tensor([1]))
    assert_close(metrics.compute(), {"low": 1, "high": 0.5})


@pytest.mark.parametrize("steps", list(itertools.product(["update", "forward", "items"], repeat=3)))
def test_a_collection_counts_each_batch_once(steps):
    rows = [row for row in ROWS if row.kind != "sets"]
    metrics = MetricCollection({row.key: row.cls(SIZE) for row in rows})
    metrics.add_metrics({"theirs": MulticlassAccuracy(SIZE, average="micro")})
    for _ in range(2):
        batches = []
        for seed, step in enumerate([*steps, "forward", "update"]):
            if step == "items":
                metrics.items()
            else:
                batches.append(multiclass(30, SIZE, seed))
                getattr(metrics, step)(*batches[-1])
        preds, target = map(torch.cat, zip(*batches, strict=True))
        values = metrics.compute()
        assert values.pop("theirs") == pytest.approx(values["accuracy"].item())
        assert_close(values, {row.key: row.function(preds, target) for row in rows})
        metrics.reset()
    assert len(metrics.compute_groups) == 4


@each_statistic
@pytest.mark.parametrize("method", ["update", "forward"])
def test_running(row, method):
    running, batches = wrappers.Running(row.cls(SIZE), window=2), []
    running.to(torch.bfloat16)
    for seed in range(4):
        batches.append(row.data(seed=seed))
        getattr(running, method)(*batches[-1])
        window = map(torch.cat, zip(*batches[-2:], strict=True))
        assert_close(running.compute(), row.function(*window))


@each("recall", "ovr_auc")
def test_classwise_survives_a_cast(row):
    preds, target = row.data(2000)
    preds = preds.softmax(1)
    wrapper = wrappers.ClasswiseWrapper(row.cls(SIZE, average=None), list("abcde"), prefix="x/")
    wrapper(preds[:1500], target[:1500])
    wrapper.to(torch.bfloat16)
    wrapper.update(preds[1500:], target[1500:])
    expected = row.function(preds, target, average=None)
    assert_close(wrapper.compute(), {f"x/{n}": v for n, v in zip("abcde", expected, strict=True)})


@each_statistic
def test_bootstrapper(row):
    torch.manual_seed(0)
    wrapper = wrappers.BootStrapper(row.cls(SIZE), 20)
    wrapper.update(*row.data(2000))
    result = wrapper.compute()
    assert 0 < result["std"] < 0.05
    assert abs(result["mean"] - row.function(*row.data(2000))) < result["std"]


@each_statistic
def test_min_max_and_tracker(row):
    extremes, tracker = wrappers.MinMaxMetric(row.cls(SIZE)), wrappers.MetricTracker(row.cls(SIZE))
    values = [row.function(*row.data(seed=seed)) for seed in range(3)]
    for seed in range(3):
        tracker.increment()
        tracker(*row.data(seed=seed))
    assert tracker.best_metric() == pytest.approx(max(values).item())
    extremes.update(*row.data())
    assert_close(extremes.compute()["max"], values[0])


def test_multioutput_multitask_and_transformers():
    (a, y), (b, _) = multiclass(99, 3), multiclass(99, 3, seed=1)
    outputs = wrappers.MultioutputWrapper(tm.MAUC(3), 2)
    value = outputs(torch.stack([a, b], -1), torch.stack([y, y], -1))
    assert_close(value, torch.stack([F.mauc(a, y), F.mauc(b, y)]))
    tasks = wrappers.MultitaskWrapper({"a": tm.MCC(3), "b": tm.MAUC(3)})
    assert_close(tasks({"a": a, "b": b}, {"a": y, "b": y}), {"a": F.mcc(a, y), "b": F.mauc(b, y)})
    flipped = wrappers.LambdaInputTransformer(tm.MAUC(3), transform_pred=lambda p: 1 - p)
    assert_close(flipped(a, y), 1 - F.mauc(a, y))
    binary = wrappers.BinaryTargetTransformer(tm.Recall(2), threshold=0)
    assert_close(binary(a[:, 1], y), F.recall(a[:, 1], y > 0))


def test_arithmetic():
    data = multiclass(99, 3)
    mean = (tm.Precision(3) + tm.MAUC(3)) / 2
    mean.update(*data)
    assert_close(mean.compute(), (F.precision(*data) + F.mauc(*data)) / 2)


@each_statistic
def test_running_refuses_state_that_a_cast_has_rounded(row):
    running = wrappers.Running(row.cls(SIZE), window=2)
    running.update(*row.data())
    running.to(torch.bfloat16)
    with pytest.raises(ValueError, match=r"call `reset.*` on a `Running`"):
        running.compute()
