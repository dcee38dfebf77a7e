"""The life of a state: casts, modes, copies, merges and saving."""

import copy
import io
import json
import pickle
import weakref

import pytest
import torch
from torchmetrics.utilities.exceptions import TorchMetricsUserError

import tensormetrics as tm
from tests.table import SIZE, assert_close, each, each_statistic, weights

pytestmark = pytest.mark.usefixtures("device")


def filled(row, *seeds, size=SIZE, **options):
    metric = row.cls(size, **options)
    metric.persistent(True)
    for seed in seeds:
        metric.update(*row.data(size=size, seed=seed))
    return metric


def value_of(row, *seeds):
    return row.function(*map(torch.cat, zip(*(row.data(seed=s) for s in seeds), strict=True)))


@each_statistic
@pytest.mark.parametrize("method", ["update", "forward"])
def test_the_state_holds_nothing_of_the_caller(row, method):
    preds, target, weight = *row.data(), weights(200)
    expected = row.function(preds, target, sample_weight=weight)
    source = preds.clone().requires_grad_()
    metric, outputs = row.cls(SIZE), source * 1
    getattr(metric, method)(outputs, target, weight)
    outputs.detach().zero_(), target.zero_(), weight.zero_()
    leaf = weakref.ref(source)
    del source, outputs
    assert leaf() is None
    assert_close(metric.compute(), expected)


@each("confusion_matrix", "mauc")
def test_results_do_not_alias_the_state(row):
    metric = row.cls(SIZE)
    metric(*row.data()).zero_()
    metric.compute().zero_()
    metric.compute().zero_()
    assert_close(metric.compute(), value_of(row, 0))


@each_statistic
@pytest.mark.parametrize(
    "cast",
    [
        lambda metric: torch.nn.Sequential(metric).to(torch.bfloat16),
        lambda metric: torch.nn.Sequential(metric).half(),
        lambda metric: metric.to(torch.float16),
        lambda metric: metric.set_dtype(torch.bfloat16),
    ],
)
def test_casts_do_not_reach_the_state(row, cast):
    metric = filled(row, 0, 1, 2, 3)
    cast(metric)
    metric.update(*row.data(seed=4))
    assert_close(metric.compute(), value_of(row, 0, 1, 2, 3, 4))


@each()
def test_the_default_dtype_and_autocast_do_not_matter(row, device):
    data, expected = row.data(), value_of(row, 0)
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.autocast(device.type, torch.bfloat16):
            value = row.cls(SIZE)(*data)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(value, expected)


@each_statistic
@pytest.mark.parametrize(
    "inside",
    [
        lambda metric, data: metric.update(*data),
        lambda metric, data: metric(*data),
        lambda metric, data: (metric.reset(), metric.update(*data)),
        lambda metric, data: (metric(*data), metric.load_state_dict(metric.state_dict())),
    ],
)
def test_state_from_inference_mode_works_outside_it(row, inside):
    with torch.inference_mode():
        metric = filled(row)
        inside(metric, row.data())
        clone = metric.clone()
    for each_metric in (metric, clone):
        each_metric.update(*row.data(seed=1))
        assert_close(each_metric.compute(), value_of(row, 0, 1))


@each_statistic
@pytest.mark.parametrize("as_dict", [False, True])
def test_merging_copies_and_refreshes(row, as_dict):
    metric, other = filled(row, 0), filled(row, 1)
    metric.compute()
    metric.merge_state(other.metric_state if as_dict else other)
    other.update(*row.data(seed=2))
    metric.update(*row.data(seed=3))
    assert_close(metric.compute(), value_of(row, 0, 1, 3))
    assert_close(other.compute(), value_of(row, 1, 2))


@each_statistic
def test_saved_state_round_trips(row):
    file = io.BytesIO()
    torch.save(torch.nn.Sequential(filled(row, 0, 1)).state_dict(), file)
    file.seek(0)
    saved = torch.load(file, weights_only=True)
    metric = filled(row, 2)
    metric.compute()
    torch.nn.Sequential(metric).load_state_dict(saved)
    for tensor in saved.values():
        tensor.zero_()
    assert_close(metric.compute(), value_of(row, 0, 1))
    metric.load_state_dict(filled(row).state_dict())
    assert metric.compute().isnan()


@each_statistic
def test_nothing_is_saved_unless_asked(row):
    assert not row.cls(SIZE).state_dict()


@each_statistic
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent(row, duplicate):
    metric = filled(row, 0)
    twin = duplicate(metric)
    twin.update(*row.data(seed=1))
    assert_close(twin.compute(), value_of(row, 0, 1))
    assert_close(metric.compute(), value_of(row, 0))


@each_statistic
@pytest.mark.parametrize("other", [{"size": 4}, {"ignore_index": -1}, {"input_format": "logits"}])
def test_state_with_other_settings_is_refused(row, other):
    metric, foreign = filled(row, 0), filled(row, 1, **other)
    with pytest.raises(ValueError, match=r"other settings: \w+=.* instead of"):
        metric.merge_state(foreign)
    with pytest.raises(ValueError, match="same settings"):
        metric.merge_state(foreign.metric_state)
    with pytest.raises(RuntimeError, match="other settings"):
        metric.load_state_dict(foreign.state_dict(), strict=False)
    assert_close(metric.compute(), value_of(row, 0))


@each_statistic
def test_damaged_state_is_refused(row):
    metric, saved = filled(row, 0), filled(row, 1).state_dict()
    header = json.loads(bytes(saved["header"].tolist())) | {"format": 99}
    damages = [
        ({"header": torch.tensor(list(json.dumps(header).encode()))}, "format 99"),
        ({"header": torch.zeros(3)}, "no readable header"),
        ({"sums": saved["sums"][1:]}, "must have shape"),
        ({"sums": saved["sums"].half() + 1}, "were cast"),
    ]
    if row.kind == "scores":
        damages += [
            ({"labels": saved["labels"] + 1}, "int32 classes"),
            ({"scores": saved["scores"][1:]}, "float scores"),
        ]
    for damage, message in damages:
        with pytest.raises(RuntimeError, match=message):
            metric.load_state_dict(saved | damage)
    assert_close(metric.compute(), value_of(row, 0))


def test_an_update_does_not_copy_the_state():
    matrix, auc = tm.ConfusionMatrix(3), tm.MAUC(3)
    (counts,) = matrix.metric_state.values()
    matrix.update([0], [0])
    assert counts[0] == 1
    preds, target = torch.full((30_000, 3), 0.5), torch.arange(30_000) % 3
    auc(preds, target)
    _, (first,), *_ = auc.metric_state.values()
    for _ in range(200):
        auc(preds[:3], target[:3])
    _, stored, *_ = auc.metric_state.values()
    assert stored[0] is first
    assert len(stored) < 70


def two_equal_ranks():
    return {"distributed_available_fn": lambda: True, "dist_sync_fn": lambda x, group: [x, x]}


@each("confusion_matrix", "mauc")
def test_sync_and_unsync(row):
    metric = filled(row, 0, **two_equal_ranks())
    assert_close(metric.compute(), value_of(row, 0, 0))
    metric.sync(dist_sync_fn=metric.dist_sync_fn)
    assert_close(metric.compute(), value_of(row, 0, 0))
    with pytest.raises(TorchMetricsUserError, match="unsync"):
        metric.update(*row.data())
    metric.unsync()
    metric.update(*row.data(seed=1))
    assert_close(metric.compute(), value_of(row, 0, 0, 1, 1))


@each_statistic
def test_a_failed_compute_leaves_the_metric_usable(row):
    def broken(tensor, group):
        raise ConnectionError("a rank is down")

    metric = filled(row, 0, distributed_available_fn=lambda: True, dist_sync_fn=broken)
    with pytest.raises(ConnectionError):
        metric.compute()
    metric(*row.data(seed=1))
    metric.dist_sync_fn = lambda tensor, group: [tensor]
    assert_close(metric.compute(), value_of(row, 0, 1))


@each_statistic
def test_a_subclass_can_extend_update_and_add_state(row):
    class Reversed(row.cls):
        def __init__(self):
            super().__init__(SIZE)
            self.add_state("rows", torch.tensor(0), "sum")

        def update(self, preds, target):
            super().update(1 - preds, target)
            self.rows += len(target)

    metric, (preds, target) = Reversed(), row.data()
    metric.update(preds[:50], target[:50])
    assert_close(metric(preds, target), row.function(1 - preds, target))
    both = torch.cat([preds[:50], preds]), torch.cat([target[:50], target])
    assert_close(metric.compute(), row.function(1 - both[0], both[1]))
    assert metric.rows == 250
    metric.reset()
    assert metric.rows == 0


@each_statistic
@pytest.mark.parametrize("on_step", [False, True])
def test_a_subclass_with_its_own_arguments_survives_a_bad_batch(row, on_step):
    class Keyed(row.cls):
        def update(self, outputs):
            super().update(outputs["scores"], outputs["truth"])

    metric, (preds, target) = Keyed(SIZE, dist_sync_on_step=on_step), row.data()
    assert_close(metric({"scores": preds, "truth": target}), value_of(row, 0))
    with pytest.raises(ValueError, match="shape"):
        metric({"scores": preds[1:], "truth": target})
    assert_close(metric.compute(), value_of(row, 0))
    assert (metric.update_count, metric._to_sync, metric._enable_grad) == (1, True, False)


@each_statistic
def test_loading_into_the_meta_device_keeps_the_data(row):
    metric = row.cls(SIZE).to("meta")
    metric.load_state_dict(filled(row, 0).state_dict(), assign=True)
    assert_close(metric.compute(), value_of(row, 0))


def test_forward_leaves_an_earlier_metric_state_alone(device):
    metric, other = tm.MCC(3), tm.MCC(3)
    metric([0, 1, 2], [0, 1, 2])
    state = metric.metric_state
    metric([0, 1, 2], [1, 2, 0])
    other.merge_state(state)
    assert (other.compute(), metric.compute()) == (1, pytest.approx(0.25))
