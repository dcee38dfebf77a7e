"""Suites equal their members, and take each statistic once."""

import copy
import io
import itertools
import math
import pickle
from collections import Counter

import pytest
import torch
from sklearn.metrics import recall_score
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy

import tensormetrics as tm
from tensormetrics import functional as F
from tensormetrics._statistics import counts, scores
from tests.table import SIZE, arrays, assert_close, multiclass, multilabel, suite_values, weights

pytestmark = pytest.mark.usefixtures("device")
each_suite = pytest.mark.parametrize(
    ("make", "data"), [(tm.MulticlassMetrics, multiclass), (tm.MultilabelMetrics, multilabel)]
)


@pytest.fixture
def passes(monkeypatch):
    """Count the passes over a batch, by statistic."""
    seen = Counter()

    def counting(name, function):
        return lambda *args: (seen.update([name]), function(*args))[1]

    for cls in (counts.ClassCounts, counts.PairCounts, counts.SetOverlaps):
        monkeypatch.setattr(cls, "add", counting(cls.kind, cls.add))
    monkeypatch.setattr(scores, "checked_chunk", counting("scores", scores.checked_chunk))
    return seen


def joined(data, *seeds):
    return map(torch.cat, zip(*(data(60, SIZE, seed) for seed in seeds), strict=True))


@each_suite
def test_values(make, data):
    suite, batch, weight = make(SIZE), data(60, SIZE), weights(60)
    assert isinstance(suite, MetricCollection)
    assert not suite.state_dict()
    assert len(suite) == (8 if data is multiclass else 6)
    assert_close(suite(*batch, weight), suite_values(suite, *batch, sample_weight=weight))
    suite.reset()
    suite.update(*data(60, SIZE, 1))
    suite(*data(60, SIZE, 2))
    assert_close(suite.compute(), suite_values(suite, *joined(data, 1, 2)))


def reloaded(suite):
    file = io.BytesIO()
    suite.persistent(True)
    torch.save(torch.nn.Sequential(suite).state_dict(), file)
    file.seek(0)
    fresh = type(suite)(SIZE)
    torch.nn.Sequential(fresh).load_state_dict(torch.load(file, weights_only=True))
    return fresh


def merged(suite):
    fresh = type(suite)(SIZE)
    fresh.merge_state(suite)
    fresh.merge_state(type(suite)(SIZE).metric_state)
    return fresh


def reset_one_by_one(suite):
    fresh = suite.clone()
    for member in fresh.values():
        member.reset()
    fresh.merge_state(suite)
    return fresh


@each_suite
@pytest.mark.parametrize(
    "change",
    [
        *(copy.deepcopy, reloaded, merged, reset_one_by_one),
        lambda suite: pickle.loads(pickle.dumps(suite)),
        lambda suite: suite.clone().to(torch.bfloat16),
    ],
)
def test_one_pass_and_one_copy_survive(make, data, change, passes):
    original = make(SIZE)
    original.update(*data(60, SIZE, 0))
    suite = change(original)
    passes.clear()
    suite.update(*data(60, SIZE, 1))
    suite(*data(60, SIZE, 2))
    statistics = 3 if data is multiclass else 1
    assert list(passes.values()) == [2] * statistics
    sums = {next(iter(state.values())).data_ptr() for state in suite.metric_state.values()}
    assert len(sums) == len(suite.compute_groups) == statistics
    assert_close(suite.compute(), suite_values(suite, *joined(data, 0, 1, 2)))
    assert_close(original.compute(), suite_values(suite, *joined(data, 0)))


def test_members_share_again_after_a_move():
    suite = tm.MulticlassMetrics(SIZE)
    suite.update(*multiclass(60, SIZE))
    suite.to("meta")
    assert len(suite.compute_groups) == 3
    assert all(
        value.is_meta for value in suite(*(t.to("meta") for t in multiclass(9, SIZE))).values()
    )


@pytest.mark.parametrize("method", ["update", "forward"])
def test_a_member_used_alone_leaves_the_others_as_they_were(method):
    suite = tm.MulticlassMetrics(SIZE)
    suite.update(*multiclass(60, SIZE, 0))
    getattr(suite["precision"], method)(*multiclass(60, SIZE, 1))
    suite["f1"].reset()
    getattr(suite, method)(*multiclass(60, SIZE, 2))
    expected = suite_values(suite, *joined(multiclass, 0, 2))
    expected["precision"] = F.precision(*joined(multiclass, 0, 1, 2))
    expected["f1"] = F.f1(*joined(multiclass, 2))
    assert_close(suite.compute(), expected)


@pytest.mark.parametrize("steps", list(itertools.product(["update", "forward", "suite"], repeat=2)))
@pytest.mark.parametrize("bins", [None, 4096])
def test_inside_another_collection(steps, bins):
    suite = tm.MulticlassMetrics(
        SIZE, prefix="x/", bins=bins, metrics=["f1", "mcc", "mauc", "ovr_auc"]
    )
    outer = MetricCollection([suite, MulticlassAccuracy(SIZE, average="micro")])
    for _ in range(2):
        for seed, step in enumerate(["update", *steps, "update"]):
            (suite.update if step == "suite" else getattr(outer, step))(*multiclass(60, SIZE, seed))
        values = outer.compute()
        assert 0 < values.pop("MulticlassAccuracy") < 1
        assert_close(values, suite_values(suite, *joined(multiclass, 0, 1, 2, 3), bins=bins))
        outer.reset()


def test_added_and_removed_metrics():
    suite, batch = tm.MulticlassMetrics(SIZE, metrics=["mcc", "f1"]), multiclass(60, SIZE)
    suite.add_metrics({"theirs": MulticlassAccuracy(SIZE, average="micro"), "ours": tm.MAUC(SIZE)})
    del suite["mcc"]
    suite.update(*batch)
    for values in (suite(*batch), suite.compute()):
        assert values.pop("theirs").item() == pytest.approx(F.accuracy(*batch).item())
        assert_close(values, {"f1": F.f1(*batch), "ours": F.mauc(*batch)})


def test_a_subset_keeps_only_its_statistics(passes):
    suite = tm.MulticlassMetrics(100_000, metrics=["recall", "mcc"]).clone(prefix="val/")
    assert_close(suite([0, 9], [0, 9]), {"val/recall": 1, "val/mcc": 1})
    assert passes == {"class_counts": 1}


@pytest.mark.parametrize("average", ["weighted", None])
def test_both_aucs_share_their_scores(average, passes):
    suite = tm.MulticlassMetrics(SIZE, metrics=["ovr_auc", "mauc"], average=average)
    value = suite(*multiclass(60, SIZE))
    assert passes == {"scores": 1}
    for values in (value, suite.compute()):
        assert_close(values, suite_values(suite, *multiclass(60, SIZE), average=average))


def test_options_reach_the_members_that_take_them():
    preds, target = [0.35, 0.4, 0.1, 0.2], [1, 0, 0, 0]
    values = tm.MulticlassMetrics(2, threshold=0.3, average="micro", zero_division=1)(preds, target)
    assert values["recall"] == 0.75
    assert_close(values["mauc"], 2 / 3)
    values = tm.MulticlassMetrics(2, zero_division=math.nan, correction=0.25)(preds, target)
    assert values["mcc"].isnan()
    assert_close(values["gmean"], 0.5)


def test_per_class_keys():
    names, batch = ["cat", "St. Bernard", "a/b", "$", "void"], multiclass(60, SIZE)
    suite = tm.MulticlassMetrics(SIZE, per_class=True, class_names=names, ignore_index=4)
    recalls = F.recall(*batch, average=None, ignore_index=4)
    for values in (suite(*batch), suite.compute(), {k: m.compute() for k, m in suite.items()}):
        assert_close(torch.stack([values[f"recall/{name}"] for name in names[:4]]), recalls[:4])
        assert "recall/void" not in values
        assert len(values) == 8 + 3 * 4


@pytest.mark.parametrize("labels", [3, 40])
def test_per_label_keys(labels):
    preds, target, weight = *multilabel(900, labels), weights(900)
    values = tm.MultilabelMetrics(labels, per_class=True)(preds, target, weight)
    truth, predicted, weight = arrays(target, preds > 0.5, weight)
    expected = recall_score(truth, predicted, average=None, sample_weight=weight)
    assert_close(torch.stack([values[f"recall/{label}"] for label in range(labels)]), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["auc"]}, "`metrics` must list some of precision"),
        ({"metrics": []}, "`metrics` must list"),
        ({"class_names": ["a", "b"]}, "must hold 3 names"),
        ({"class_names": ["a", "b", "a"]}, "'a' is there twice"),
        ({"class_names": {"a", "b", "c"}}, "in order of class"),
        ({"metrics": ["mcc"], "per_class": True}, "needs precision, recall or F1"),
        ({"average": "mean"}, "`average` must be one of"),
        ({"top_k": 2}, "top_k"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tm.MulticlassMetrics(3, **options)


@pytest.mark.parametrize("method", ["update", "forward"])
@pytest.mark.parametrize(
    ("input_format", "bad"), [("probs", [[2.0, 1.0]]), ("probs", [[math.nan, 1]]), ("logits", [7])]
)
def test_a_batch_that_one_member_refuses_changes_none(method, input_format, bad, device):
    if device.type != "cpu":
        pytest.skip("a GPU counts bad batches")
    suite = tm.MulticlassMetrics(2, input_format=input_format)
    before = suite([[0.9, 0.1], [0.2, 0.8]], [0, 1])
    with pytest.raises(ValueError, match="`preds` must"):
        getattr(suite, method)(bad, [1 if input_format == "probs" else 0])
    assert_close(suite.compute(), before)


def test_state_that_one_member_refuses_changes_none():
    suite, other = tm.MulticlassMetrics(SIZE, bins=8192), tm.MulticlassMetrics(SIZE, bins=4096)
    before = suite(*multiclass(60, SIZE))
    other.update(*multiclass(60, SIZE, 1))
    other.persistent(True)
    with pytest.raises(ValueError, match="bins=4096 instead of 8192"):
        suite.merge_state(other)
    with pytest.raises(RuntimeError, match="bins=4096 instead of 8192"):
        suite.load_state_dict(other.state_dict())
    with pytest.raises(ValueError, match="lacks precision"):
        suite.merge_state(tm.MulticlassMetrics(SIZE, metrics=["mcc"]))
    assert_close(suite.compute(), before)


@pytest.mark.parametrize("more", [{"metrics": ["recall"], "per_class": True}, {}])
def test_the_state_of_a_smaller_suite_is_refused(more):
    saved, suite = (
        tm.MulticlassMetrics(SIZE, metrics=["recall"]),
        tm.MulticlassMetrics(SIZE, **more),
    )
    saved.persistent(True)
    saved.update(*multiclass(50, SIZE, seed=1))
    before = suite(*multiclass(50, SIZE))
    with pytest.raises(RuntimeError, match="a suite without this metric"):
        suite.load_state_dict(saved.state_dict())
    assert_close(suite.compute(), before)


def test_a_member_may_be_kept_out_of_checkpoints():
    suites = [tm.MulticlassMetrics(SIZE) for _ in range(2)]
    for suite in suites:
        suite.persistent(True)
        suite["mauc"].persistent(False)
    values = suites[0](*multiclass(50, SIZE))
    suites[1].load_state_dict(suites[0].state_dict())
    assert suites[1]["mcc"].compute() == values["mcc"]
