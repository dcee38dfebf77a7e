"""Memory-mapped input is read in blocks."""

import tracemalloc

import numpy as np
import pytest
import torch

import tensormetrics as tm
from tensormetrics import functional as F
from tensormetrics._inputs import sources
from tensormetrics._statistics import rows as rows_module
from tests.table import SIZE, arrays, assert_close, each, each_statistic, multiclass, weights
from tests.test_no_host_sync import Recorder

pytestmark = pytest.mark.usefixtures("cpu_path")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_ELEMENTS", 2**10)
    monkeypatch.setattr("tensormetrics._statistics.chunks._JOINED_ELEMENTS", 2**9)
    monkeypatch.setattr(rows_module, "_KEPT_LOG_ODDS", 2**11)


@pytest.fixture
def mapped(tmp_path_factory):
    def save(array):
        path = tmp_path_factory.mktemp("mapped") / "array.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    return save


@each()
@pytest.mark.parametrize("input_format", ["probs", "logits"])
def test_a_read_only_memmap(row, input_format, mapped):
    data = (*row.data(1500), weights(1500))
    data[1][::9] = -1
    options = {"input_format": input_format, "ignore_index": -1}
    preds, target, weight = map(mapped, arrays(*data))
    value = row.function(preds, target, sample_weight=weight, **options)
    assert_close(value, row.cls(SIZE, **options)(*data))


LAYOUTS = {
    "half": lambda save, array: save(array.astype("f2")),
    "big-endian": lambda save, array: save(array.astype(">f8")),
    "long": lambda save, array: save(array.astype(np.longdouble)),
    "fortran": lambda save, array: save(np.asfortranarray(array)),
    "reversed": lambda save, array: save(array[::-1])[::-1],
}


@each_statistic
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_is_copied_whole(row, layout, mapped):
    data = row.data(3000, 40)
    preds, target = LAYOUTS[layout](mapped, data[0].numpy()), mapped(data[1].numpy().astype("u8"))
    expected = row.cls(40)(*data)
    with Recorder():  # the first use compiles and imports
        row.function(preds[:50], target[:50])
    tracemalloc.start()
    with Recorder() as recorder:
        value = row.function(preds, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(value, expected)
    assert recorder.largest < preds.size / 4
    assert peak < 4 * preds.size


def test_two_logits_and_labels_in_blocks(mapped):
    preds, target = multiclass(5000, 2)
    expected = tm.MAUC(2, input_format="logits")(preds, target)
    assert_close(F.mauc(mapped(preds), mapped(target), input_format="logits"), expected)
    target[-1] = 6
    assert F.confusion_matrix(mapped(target), mapped(target)).shape == (7, 7)


@each_statistic
def test_errors_speak_of_the_whole_input(row):
    preds, target = row.data(1500)
    with pytest.raises(ValueError, match=r"\(1500, 4\)"):
        row.function(preds[:, :4], target, SIZE)
    with pytest.raises(ValueError, match="1499"):
        row.function(preds, target[1:], SIZE)
    preds[1400] = torch.nan
    with pytest.raises(ValueError, match="sample 1400 has nan"):
        row.function(preds, target)


@each_statistic
def test_progress(row, capsys):
    quiet = row.function(*row.data(1500))
    assert not capsys.readouterr().err
    assert_close(row.function(*row.data(1500), progress=True), quiet)
    assert f"pass {2 if row.key == 'mauc' else 1}: 100%" in capsys.readouterr().err


def test_reports_and_comparisons_in_blocks(mapped, monkeypatch):
    (a, target), (b, _) = multiclass(1500, SIZE), multiclass(1500, SIZE, seed=1)

    def results(a, b, target):
        comparisons = [tm.compare("mauc", a, b, target), tm.compare("f1", a, b.argmax(1), target)]
        table = tm.multiclass_report(a, target).to_pandas().values
        return torch.tensor([*table.ravel(), *(c.high for c in comparisons)])

    in_blocks = results(mapped(a), mapped(b), mapped(target))
    monkeypatch.undo()
    assert_close(in_blocks, results(a, b, target), 1e-9)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_exact_auc_keeps_one_copy_in_its_own_dtype(dtype):
    suite, (preds, target) = (
        tm.MulticlassMetrics(SIZE, metrics=["mauc", "ovr_auc"]),
        multiclass(900, SIZE),
    )
    for batch in zip(preds.to(dtype).split(9), target.split(9), strict=True):
        suite(*batch)
    states = [value for state in suite.metric_state.values() for value in state.values()]
    stored = {t.data_ptr(): t.nbytes for value in states if isinstance(value, list) for t in value}
    assert sum(stored.values()) == 900 * (SIZE * dtype.itemsize + 4)


def test_compute_on_cpu_keeps_scores_off_the_device(device):
    metric, data = tm.MAUC(SIZE, compute_on_cpu=True), multiclass(200, SIZE)
    assert_close(metric(*data), F.mauc(*data))
    metric.update(*data)
    assert_close(metric.compute(), F.mauc(*data))
    assert metric.compute().device == device
    sums, scores, *_ = metric.to("meta").metric_state.values()
    assert sums.is_meta
    assert all(chunk.is_cpu for chunk in scores)
