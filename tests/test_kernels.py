"""The two forms of each primitive agree, at sizes that reach every branch."""

import math

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tensormetrics import _kernels
from tensormetrics import functional as F
from tensormetrics._kernels import cpu, portable
from tensormetrics._kernels.cpu.elementary import exp_of_negative, log_of_positive
from tests.table import assert_close, multiclass, multilabel, weights

seeds = st.integers(0, 2**32)
row_counts = st.sampled_from([1, 2, 15, 16, 17, 255, 256, 257, 700])
widths = st.sampled_from([2, 3, 15, 16, 17, 31, 32, 33, 49, 56, 57, 130, 256])
dtypes = st.sampled_from([torch.float32, torch.float64, torch.float16])
SPREADS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: np.zeros(shape),
    "few": lambda rng, shape: rng.choice([-math.inf, -1, -0.0, 0, 1, math.inf], shape),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), 0),
    "wide": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-9, 5, shape),
}
spreads = st.sampled_from(list(SPREADS))
pytestmark = pytest.mark.filterwarnings("ignore::tensormetrics.AbsentClassWarning")


def assert_paths_agree(function, *data, **options):
    values = []
    for portable_only in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_kernels, "PORTABLE_ONLY", portable_only)
            values.append(function(*data, **options))
    assert_close(*values, tolerance=1e-10 if function is F.confusion_matrix else 1e-12)


def draw(seed, shape, spread, dtype, target_shape, classes, weighted, ignoring):
    rng = np.random.default_rng(seed)
    preds = torch.tensor(SPREADS[spread](rng, shape)).to(dtype)
    target = torch.tensor(rng.integers(-ignoring, classes, target_shape))
    weight = torch.tensor(rng.choice([0, 0.1, 1, 7.3], shape[0])) if weighted else None
    options = {"sample_weight": weight, "ignore_index": -1 if ignoring else None}
    return (preds, target), options | {"input_format": "raw"}


@given(seeds, row_counts, widths, spreads, dtypes, st.booleans(), st.booleans())
def test_class_counts_and_pair_wins(seed, rows, classes, spread, dtype, weighted, ignoring):
    data, options = draw(seed, (rows, classes), spread, dtype, rows, classes, weighted, ignoring)
    assert_paths_agree(F.confusion_matrix, *data, **options)
    for function in (F.f1, F.mauc, F.ovr_auc):
        assert_paths_agree(function, *data, average=None, **options)


@given(seeds, st.integers(1, 6000), spreads, dtypes, st.booleans(), st.booleans())
def test_one_column(seed, rows, spread, dtype, weighted, ignoring):
    data, options = draw(seed, (rows,), spread, dtype, rows, 2, weighted, ignoring)
    assert_paths_agree(F.mauc, *data, **options)
    assert_paths_agree(F.mcc, *data, threshold=0.0, **options)


@given(seeds, row_counts, widths, spreads, dtypes, st.booleans(), st.booleans())
def test_set_overlaps(seed, rows, labels, spread, dtype, weighted, ignoring):
    shape = rows, labels
    data, options = draw(seed, shape, spread, dtype, shape, 2, weighted, ignoring)
    options["threshold"] = np.linspace(-1, 1, labels) if seed % 2 else 0
    for function in (F.hamming_loss, F.sample_jaccard, F.sample_precision, F.sample_f1):
        assert_paths_agree(function, *data, **options)


@given(seeds, row_counts, widths, spreads, dtypes)
def test_log_odds(seed, rows, classes, spread, dtype):
    (logits, _), _ = draw(seed, (rows, classes), spread, dtype, rows, classes, False, False)
    torch.testing.assert_close(
        cpu.log_odds(logits), portable.log_odds(logits), rtol=2e-7, atol=1e-13
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_precision_number_is_read_exactly(dtype):
    halves = torch.arange(-(2**15), 2**15).short().view(dtype)
    halves = halves[~halves.isnan()]
    read = torch.empty(len(halves))
    block = _kernels.ScoreBlock(halves[:, None], torch.zeros(len(halves), dtype=torch.int32), None)
    cpu.own_scores(block, read)
    assert torch.equal(read, halves.float())


@pytest.mark.parametrize("width", [2, 9, 16, 17, 40, 64])
def test_nan_is_found_in_every_column(width):
    for column in range(width):
        scores = torch.rand(2, width, generator=torch.Generator().manual_seed(column))
        scores[1, column] = math.nan
        for function, target in [(F.f1, [0, 0]), (F.mauc, [0, 0]), (F.sample_f1, scores == 0)]:
            with pytest.raises(ValueError, match="sample 1 has nan"):
                function(scores, target)


@pytest.mark.parametrize("width", [1, 3, 16, 21])
def test_values_just_past_the_end_are_not_read(width):
    scores, flags = torch.full((40, width), math.nan), torch.full((40, width), 7)
    for rows in range(1, 20):
        scores[:rows], flags[:rows] = 0.25, 1
        threshold = np.linspace(0.0, 0.2, width)
        assert F.subset_accuracy(scores[:rows], flags[:rows], threshold=threshold) == 1
        assert F.accuracy(scores[:rows], torch.zeros(rows)) == 1
        assert F.recall(scores.view(-1)[:rows], flags.view(-1)[:rows], threshold=0.0) == 1


@pytest.mark.parametrize(("rows", "width"), [(500_003, 9), (16_001, 301)])
@pytest.mark.parametrize("strided", [False, True])
def test_inputs_that_take_several_blocks_and_threads(rows, width, strided):
    weight = weights(rows) if strided else None
    for make, functions in [(multiclass, [F.mcc, F.mmcc, F.mauc]), (multilabel, [F.sample_f1])]:
        preds, target = make(rows, width)
        preds = preds.T.contiguous().T if strided else preds
        for function in functions:
            assert_paths_agree(function, preds, target, sample_weight=weight)
    preds, target = multiclass(rows, width)
    assert_paths_agree(F.ovr_auc, preds, target, input_format="logits")


def test_the_thread_count_does_not_change_a_bit():
    preds, target, weight = *multiclass(300_000, 7), weights(300_000)
    before, values = torch.get_num_threads(), set()
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            values.add(
                tuple(f(preds, target, sample_weight=weight).item() for f in (F.mcc, F.mauc))
            )
    finally:
        torch.set_num_threads(before)
    assert len(values) == 1


def test_exp_and_log_match_numpy():
    both = numba.njit(lambda x, y: (exp_of_negative(x), log_of_positive(y)))
    exponents = np.append(-(10 ** np.random.default_rng(0).uniform(-18, 2.8, 2000)), 0.0)
    found = np.array([both(x, y) for x, y in zip(exponents, np.exp(exponents), strict=True)])
    np.testing.assert_allclose(found[:, 0], np.exp(exponents), rtol=1e-13)
    np.testing.assert_allclose(found[:, 1], np.log(np.exp(exponents)), rtol=1e-13)
