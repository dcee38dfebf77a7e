"""Threshold tuning, against brute force."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tensormetrics as tm
from tensormetrics import functional as F
from tests.table import each, multilabel

pytestmark = pytest.mark.filterwarnings("ignore::tensormetrics.AbsentClassWarning")
cases = given(
    seed=st.integers(0, 2**32),
    input_format=st.sampled_from(["probs", "logits", "raw"]),
    dtype=st.sampled_from([torch.float64, torch.float32, torch.bfloat16]),
    plain=st.booleans(),
)


def draw(seed, shape, input_format, dtype, plain):
    """Return data with ties, its options, and a threshold for each way to cut it."""
    rng = np.random.default_rng(seed)
    target = (rng.random(shape) < 0.3).astype(int)
    scores = torch.tensor(np.round(rng.normal(size=shape) * 2 + target, 1 if plain else 0))
    scores = (scores.sigmoid() if input_format == "probs" else scores).to(dtype)
    options = {"input_format": input_format}
    if not plain:
        target[2:][rng.random(shape)[2:] < 0.2] = -1
        options |= {"ignore_index": -1, "sample_weight": rng.uniform(0.1, 2, shape[0])}
    cuts = torch.cat([scores.double().unique() + 1e-7, torch.tensor([-30.0])])
    cuts = {"raw": cuts, "logits": cuts.sigmoid(), "probs": cuts.clamp(0, 1)}[input_format]
    return scores, target, options, cuts.tolist()


@each("sets")
@settings(max_examples=25)
@cases
def test_multilabel(row, seed, input_format, dtype, plain):
    scores, target, options, cuts = draw(seed, (25, 4), input_format, dtype, plain)
    if row.options:
        options["zero_division"] = ["agree", 0, 1, math.nan][seed % 4]

    def gain(threshold):
        value = row.function(scores, target, threshold=threshold, **options).item()
        return -1 if math.isnan(value) else value if row.cls.higher_is_better else -value

    shared = gain(tm.tune_thresholds(scores, target, row.key, **options))
    assert shared == pytest.approx(max(map(gain, cuts)), abs=1e-12)
    thresholds = tm.tune_thresholds(scores, target, row.key, per_label=True, **options)
    assert gain(thresholds) >= shared - 1e-12
    assert max(gain([cut, *thresholds[1:].tolist()]) for cut in cuts) <= gain(thresholds) + 1e-11


@each("gmean", "mcc", "f1", "mmcc")
@settings(max_examples=25)
@cases
def test_binary(row, seed, input_format, dtype, plain):
    scores, target, options, cuts = draw(seed, (40,), input_format, dtype, plain)
    found = tm.tune_thresholds(scores, target, row.key, **options)
    values = [row.function(scores, target, threshold=cut, **options) for cut in [found, *cuts]]
    assert values[0] >= max(values) - 1e-12


@pytest.mark.parametrize(
    ("scores", "input_format"),
    [
        ([0.5, math.nextafter(0.5, 1)], "probs"),
        ([0.0, 1e-300], "probs"),
        ([30.0, 100.0], "logits"),
        ([-math.inf, math.inf], "raw"),
        ([-math.inf, -3.0], "logits"),
        ([[0.0, 1.0], [1.0, 3.0]], "logits"),
    ],
)
def test_hard_places_to_cut(scores, input_format):
    threshold = tm.tune_thresholds(scores, [0, 1], "mcc", input_format=input_format)
    assert F.mcc(scores, [0, 1], input_format=input_format, threshold=threshold) == 1


def test_large_input_and_a_binary_metric_for_each_label(device):
    scores, target = multilabel(40_000, 3)
    best = max(F.sample_f1(scores, target, threshold=step / 256) for step in range(257))
    assert F.sample_f1(scores, target, threshold=tm.tune_thresholds(scores, target)) == best
    each_own = [tm.tune_thresholds(scores[:, label], target[:, label], "f1") for label in range(3)]
    assert tm.tune_thresholds(scores, target, "f1", per_label=True).tolist() == each_own


@pytest.mark.parametrize(
    ("scores", "metric", "message"),
    [
        ([0.1, 0.9], "mauc", "has no threshold"),
        ([0, 1], "f1", "must hold floats"),
        ([0.1, math.nan], "f1", "must not hold NaN"),
        ([0.1, 3.0], "f1", "input_format"),
        ([[0.1, 0.2, 0.7]] * 2, "f1", "With 2 classes"),
        ([0.1, 0.9], "sample_f1", r"shape \(N, L\)"),
    ],
)
def test_bad_input(scores, metric, message):
    with pytest.raises(ValueError, match=message):
        tm.tune_thresholds(scores, [0, 1], metric)
