"""`update` and `forward` never wait for a device.

A meta tensor has no values, so any op that reads one on the host, or whose output shape depends on
one, fails there.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.conftest import needs_cuda
from tests.table import SIZE, assert_close, each, each_statistic


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.devices, self.largest = set(), 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        for leaf in tree_leaves((args, result)):
            if isinstance(leaf, torch.Tensor) and leaf.ndim:
                self.devices.add(leaf.device.type)
                self.largest = max(self.largest, leaf.numel())
        return result


def cases(row, device):
    """Yield a metric and a batch for every form of input that it takes."""
    scores, target = row.data()
    forms = [(SIZE, scores, target, {})]
    if row.kind == "sets":
        forms += [(SIZE, target, target, {})]
        forms += [(SIZE, scores, target, {"threshold": [0.1, 0.2, 0.3, 0.4, 0.5]})]
    else:
        forms += [(2, scores[:, 0], target % 2, {}), (2, scores[:, :2], target % 2, {})]
        forms += [(SIZE, scores.double().view(20, 10, SIZE).mT, target.view(20, 10), {})]
    if row.kind == "counts":
        forms += [(SIZE, target, target.float(), {})]
    for size, preds, truth, options in forms:
        batch = preds.to(device), truth.to(device)
        yield row.cls(size, **options).to(device), batch
        metric = row.cls(size, input_format="logits", ignore_index=0, **options).to(device)
        yield metric, (*batch, torch.ones(len(truth), device=device))
    for options in [*row.options, *[{"bins": 4096}, {"bins": 8}] * (row.kind == "scores")]:
        yield row.cls(SIZE, **options).to(device), (scores.to(device), target.to(device))


@each()
def test_on_the_meta_device(row):
    for metric, batch in cases(row, "meta"):
        with Recorder() as recorder:
            metric.update(*batch)
            value = metric(*batch)
        assert recorder.devices == {"meta"}  # a copy from the host would sync too
        assert value.is_meta
        assert value.dtype == torch.float64


@each("mmcc", "mauc")
def test_temporaries_are_no_larger_than_the_input_or_the_table(row):
    rows, classes = 20_000, 300
    metric = row.cls(classes).to("meta")
    with Recorder() as recorder:
        metric(torch.empty(rows, classes, device="meta"), torch.empty(rows, device="meta").long())
    assert recorder.largest <= rows * classes


@each_statistic
def test_a_metric_made_on_the_meta_device_can_be_materialised(row):
    with torch.device("meta"):
        model = torch.nn.Sequential(row.cls(SIZE))
    model.to_empty(device="cpu")
    assert_close(model[0](*row.data()), row.function(*row.data()))
    assert_close(model[0].compute(), row.function(*row.data()))


@needs_cuda
@each()
def test_on_a_gpu(row):
    for (metric, batch), (on_cpu, cpu_batch) in zip(
        cases(row, "cuda"), cases(row, "cpu"), strict=True
    ):
        torch.cuda.set_sync_debug_mode("error")
        try:
            metric.update(*batch)
            value = metric(*batch)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert_close(value, on_cpu(*cpu_batch))


def fixed_size_cases(row, device):
    return [case for case in cases(row, device) if case[0]._statistic.is_traceable]


@each_statistic
def test_count_updates_write_in_place(row, portable):
    for metric, batch in fixed_size_cases(row, "cpu"):
        (sums,) = metric.metric_state.values()
        metric.update(*batch)
        assert sums.any()


@needs_cuda
@each_statistic
def test_a_cuda_graph_replays_count_updates(row):
    for metric, batch in fixed_size_cases(row, "cuda"):
        eager, graph = metric.clone(), torch.cuda.CUDAGraph()
        eager.update(*batch)  # also loads the kernels, which a capture must not do
        with torch.cuda.graph(graph):
            metric.update(*batch)
        graph.replay()
        batch[1].copy_(batch[1].flip(0))
        graph.replay()
        eager.update(*batch)
        assert_close(metric.metric_state, eager.metric_state)
