"""Three gloo ranks, with no trainer."""

import datetime
import warnings
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors

import tensormetrics as tm
from benchmarks.traffic import Traffic
from tensormetrics import _kernels
from tensormetrics._inputs import faults
from tests.table import ROWS, SIZE, assert_close, multiclass, multilabel, suite_values, weights

SPLITS = [(0, 7, 90, 200), (0, 0, 120, 200), (0, 200, 200, 200)]


def share(split, *tensors):
    return [tensor[split[dist.get_rank()] : split[dist.get_rank() + 1]] for tensor in tensors]


def filled(metric, batch):
    if len(batch[0]):
        metric.update(*batch)
    return metric


def uneven_and_idle_ranks():
    for split in SPLITS:
        for row in ROWS:
            metric = filled(row.cls(SIZE), share(split, *row.data()))
            for _ in range(2):
                assert_close(metric.compute(), row.function(*row.data()))
        for options in ({"bins": 4096}, {"input_format": "logits"}):
            data = multiclass(200, SIZE)
            metric = filled(tm.MAUC(SIZE, **options), share(split, *data))
            assert_close(metric.compute(), tm.functional.mauc(*data, **options))
        scores, target = data[0][:, 1], data[1] == 1
        metric = filled(tm.MAUC(2), share(split, scores, target))
        assert_close(metric.compute(), tm.functional.mauc(scores, target))


def dtypes_and_weights_that_differ():
    preds, target, weight = *multiclass(200, SIZE), weights(200)
    preds = preds.double()
    preds[90:] += 1e-12 * weights(110)[:, None]
    weight[7:] = 1
    mine = share(SPLITS[0], preds, target, weight)
    mine[0] = mine[0].to([torch.bfloat16, torch.float32, torch.float64][dist.get_rank()])
    suite = filled(tm.MulticlassMetrics(SIZE), mine[: 2 if dist.get_rank() else 3])
    expected = suite_values(suite, preds, target, sample_weight=weight)
    assert_close(suite.compute(), expected)
    suite.sync()
    assert_close(suite.compute(), expected)


def a_subgroup():
    group, data = dist.new_group([1, 2]), multiclass(200, SIZE)
    if dist.get_rank():
        suite = filled(tm.MulticlassMetrics(SIZE, process_group=group), share(SPLITS[0], *data))
        assert_close(suite.compute(), suite_values(suite, data[0][7:], data[1][7:]))


def late_faults_raise_everywhere():
    for metric in (tm.MCC(SIZE), tm.MAUC(SIZE), tm.MAUC(SIZE, bins=64), tm.MulticlassMetrics(SIZE)):
        preds, target = multiclass(20, SIZE)
        preds[0, 0] = torch.nan if dist.get_rank() == 1 else 0
        with (
            mock.patch.object(faults, "raises_at_once", return_value=False),
            mock.patch.object(_kernels, "PORTABLE_ONLY", True),
        ):
            metric.update(preds, target)
        with pytest.raises(ValueError, match="1 of the batches"):
            metric.compute()
    metric = filled(tm.MAUC(2), ([0.5] if dist.get_rank() else [[0.5, 0.5]], [0]))
    with pytest.raises(ValueError, match="one column in some"):
        metric.compute()


def sync_keeps_its_meaning():
    data, calls = multiclass(200, SIZE), []
    mine = share(SPLITS[1], *data)
    everything = suite_values(tm.MulticlassMetrics(SIZE), *data)

    def gather(tensor, group):
        calls.append(tensor.shape)
        return gather_all_tensors(tensor, group)

    assert_close(
        filled(tm.MulticlassMetrics(SIZE, dist_sync_fn=gather), mine).compute(), everything
    )
    assert (len(mine[0]), SIZE) in calls
    stepping = tm.MulticlassMetrics(SIZE, dist_sync_on_step=True)
    assert_close(stepping(*mine), everything)
    assert_close(stepping.compute(), everything)

    alone = tm.MulticlassMetrics(SIZE, sync_on_compute=False)
    own = alone(*mine)
    alone.sync()
    assert_close(alone.compute(), everything)
    alone.unsync()
    assert_close(alone.compute(), own)
    assert len(alone.compute_groups) == 3


def members_apart_on_some_ranks():
    data = multiclass(200, SIZE)
    mine, expected = share(SPLITS[1], *data), suite_values(tm.MulticlassMetrics(SIZE), *data)
    suite = tm.MulticlassMetrics(SIZE)
    filled(MetricCollection([suite]), mine)
    assert (len(suite.compute_groups) == 3) == (dist.get_rank() == 0)
    assert_close(suite.compute(), expected)
    suite.sync()
    assert_close(suite.compute(), expected)
    suite.unsync()
    assert_close(suite.compute(), expected)

    stepping = tm.MulticlassMetrics(SIZE, dist_sync_on_step=True)
    filled(MetricCollection([stepping]), mine)
    assert_close(stepping(*mine), expected)
    assert_close(stepping.compute(), expected)


def traffic_is_small():
    counting = tm.MulticlassMetrics(SIZE, bins=4096, per_class=True)
    counting.update(*multiclass(200, SIZE))
    with Traffic() as traffic:
        counting.compute()
    assert traffic.calls == {"allreduce_": 3}

    rows, classes = 5000, 40
    exact = filled(tm.MAUC(classes), multiclass(rows, classes))
    with Traffic() as traffic:
        exact.compute()
    assert set(traffic.calls) <= {"allreduce_", "allgather_", "barrier"}
    assert 8 * rows < traffic.bytes < 8 * rows + 8 * classes**2 + 500


def reports_cover_all_ranks():
    for make, report, data in [
        (tm.MulticlassMetrics, tm.multiclass_report, multiclass(200, SIZE)),
        (tm.MultilabelMetrics, tm.multilabel_report, multilabel(200, SIZE)),
    ]:
        ours = filled(make(SIZE), share(SPLITS[1], *data)).report().to_pandas()
        assert_close(
            torch.tensor(ours.values), torch.tensor(report(*data).to_pandas().values), 1e-9
        )


if __name__ == "__main__":
    warnings.simplefilter("error", tm.AbsentClassWarning)
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=120))
    uneven_and_idle_ranks()
    dtypes_and_weights_that_differ()
    a_subgroup()
    late_faults_raise_everywhere()
    sync_keeps_its_meaning()
    members_apart_on_some_ranks()
    traffic_is_small()
    reports_cover_all_ranks()
    dist.barrier()
    print("passed")
    dist.destroy_process_group()
