"""`torch.compile`."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import tensormetrics as tm
from tests.table import SIZE, assert_close, each, multiclass, multilabel, suite_values, weights


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def run_compiled(metric, data, method="update", backend="aot_eager"):
    """Take 50 steps in one graph, with a `compute` and a `reset` on the way."""
    counter = CompileCounterWithBackend(backend)
    step = torch.compile(lambda *b: getattr(metric, method)(*b), fullgraph=True, backend=counter)
    for epoch in range(2):
        metric.reset()
        for batch in zip(*(tensor.split(8) for tensor in data), strict=True):
            step(*batch)
        value = metric.compute()
        assert counter.frame_count == 1, epoch
    return value


@each("counts", "sets")
def test_update_traces_once(row):
    assert_close(run_compiled(row.cls(SIZE), row.data()), row.function(*row.data()))


@each("mcc", "mmcc", "sample_f1")
def test_forward_with_options_traces_once(row):
    data, options = (*row.data(), weights(200)), {"input_format": "logits", "ignore_index": -1}
    data[1][-9:] = -1
    expected = row.function(*data[:2], sample_weight=data[2], **options)
    assert_close(run_compiled(row.cls(SIZE, **options), data, "__call__"), expected)


@pytest.mark.parametrize(
    ("make", "data", "options"),
    [(tm.MulticlassMetrics, multiclass, {"bins": 4096}), (tm.MultilabelMetrics, multilabel, {})],
)
def test_suites_trace_once(make, data, options):
    suite, data = make(SIZE, input_format="logits", **options), data(200, SIZE)
    expected = suite_values(suite, *data, input_format="logits", **options)
    assert_close(run_compiled(suite, data), expected)


def test_the_default_backend():
    suite, data = tm.MulticlassMetrics(SIZE, bins=4096), multiclass(200, SIZE)
    assert_close(
        run_compiled(suite, data, backend="inductor"), suite_values(suite, *data, bins=4096)
    )


@pytest.mark.parametrize("make", [tm.MAUC, tm.MulticlassMetrics])
def test_exact_auc_inside_a_compiled_step(make):
    metric, eager, (preds, target) = make(SIZE), make(SIZE), multiclass(200, SIZE)

    @torch.compile(backend="aot_eager")
    def step(scores, truth):
        metric.update(scores / 2, truth)
        return metric(scores * 1, truth)

    for scores, truth in zip(preds.split(10), target.split(10), strict=True):
        eager.update(scores / 2, truth)
        assert_close(step(scores, truth), eager(scores, truth))
    assert_close(metric.compute(), eager.compute())


def test_a_bad_batch_in_a_graph_raises_in_compute():
    preds, target = multiclass(200, SIZE)
    target[99] = SIZE
    with pytest.raises(ValueError, match=r"`target` must be whole labels.* 1 of the batches"):
        run_compiled(tm.MCC(SIZE), (preds, target))
