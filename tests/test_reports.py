"""Reports: their values, their intervals, and the forms that they take."""

import itertools
import json
import math
import random
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import torch
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

import tensormetrics as tm
from tensormetrics import functional as F
from tensormetrics._uncertainty.estimates import critical_value, p_value
from tests import references
from tests.table import SIZE, arrays, assert_close, multiclass, multilabel, weights

each_kind = pytest.mark.parametrize(
    ("report", "suite", "data"),
    [
        (tm.multiclass_report, tm.MulticlassMetrics, multiclass),
        (tm.multilabel_report, tm.MultilabelMetrics, multilabel),
    ],
)
AWKWARD = ["a_b & <c>|$", "[x](y) *z* `q` \\", "line\nbreak", "1e5", "$\\frac$ 50% #1 ~^{}"]


def numbers(report, table="metrics"):
    return torch.tensor(report.to_pandas(table).values)


@each_kind
def test_values_and_the_table_by_class(report, suite, data, device):
    preds, target, weight = *data(300, SIZE), weights(300)
    result = report(preds, target, sample_weight=weight)
    assert_close(suite(SIZE)(preds, target, weight), {key: e.value for key, e in result.items()})
    assert all(-1 <= e.low < e.value < e.high <= 1 for e in result.values())
    truth, predicted, weight = arrays(
        target, preds.argmax(1) if target.ndim == 1 else preds > 0.5, weight
    )
    expected = precision_recall_fscore_support(truth, predicted, sample_weight=weight)
    table = result.to_pandas("classes")[["precision", "recall", "f1", "support"]]
    np.testing.assert_allclose(table.T, expected)


@each_kind
def test_a_suite_reports_the_same(report, suite, data, device):
    batch, accumulated = data(300, SIZE), suite(SIZE, per_class=True, class_names=AWKWARD)
    for part in zip(*(tensor.split(70) for tensor in batch), strict=True):
        accumulated.update(*part)
    for table in ("metrics", "classes"):
        assert_close(numbers(accumulated.report(), table), numbers(report(*batch), table), 1e-9)


def test_a_suite_says_what_its_state_cannot_support():
    batch, suite = (
        multiclass(300, SIZE),
        tm.MulticlassMetrics(SIZE, metrics=["recall", "mcc", "mauc"], bins=4096),
    )
    suite.update(*batch)
    report, full = suite.report(), tm.multiclass_report(*batch)
    assert report["recall"].low == pytest.approx(full["recall"].low, abs=0.01)
    assert "needs the matrix" in report["mcc"].note
    assert "Binned: within" in report["mauc"].note
    assert math.isnan(report["mcc"].low)
    suite.update(*batch, weights(300))
    assert "sampling weights" in str(suite.report())


@each_kind
def test_seeded_and_leaves_the_global_state_alone(report, suite, data):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, batch = states(), data(100, SIZE)
    assert report(*batch).to_dict() == report(*batch).to_dict()
    assert states() == before
    assert (report(*batch, seed=1).to_dict() != report(*batch).to_dict()) == (data is multiclass)
    wide, narrow = report(*batch, ci=0.99), report(*batch, ci=0.8)
    assert all(wide[key].low < narrow[key].low for key in wide)


@each_kind
def test_what_weights_mean(report, suite, data):
    preds, target = data(200, SIZE)
    repeats = torch.arange(200) % 3 + 1
    repeated = report(preds.repeat_interleave(repeats, 0), target.repeat_interleave(repeats, 0))
    assert_close(numbers(report(preds, target, sample_weight=repeats)), numbers(repeated), 1e-9)
    for weight, kind in [(0.001, "auto"), (1000, "sampling")]:
        scaled = report(preds, target, sample_weight=[weight] * 200, weight_kind=kind)
        assert "sampling weights" in str(scaled)
        assert_close(
            numbers(scaled, "classes")[:, 1:],
            numbers(report(preds, target), "classes")[:, 1:],
            1e-9,
        )
        assert_close(numbers(scaled), numbers(report(preds, target)), 0.01)


@pytest.mark.parametrize("sizes", [[400, 60, 15, 8], [8, 8], [8] * 30, [50, 1]])
def test_a_perfect_model_has_no_point_interval(sizes):
    target = np.repeat(np.arange(len(sizes)), sizes)
    report = tm.multiclass_report(np.eye(len(sizes))[target], target)
    assert all(e.low < 0.9995 and e.value == e.high == 1 for e in report.values())
    assert "DeLong's variance" in report["mauc"].note
    assert report.classes[-1]["recall_low"] < 0.7
    sets = tm.multilabel_report([[1, 0]] * 8, [[1, 0]] * 8)
    assert all(0.2 < e.high - e.low < 0.4 for e in sets.values())


@pytest.mark.parametrize("key", ["mauc", "ovr_auc"])
@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize("columns", [1, 2, 4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_delong_against_brute_force(key, average, columns, dtype, device):
    preds, target = multiclass(120, max(columns, 2))
    variance = references.delong_variance(*arrays(preds, target), None, key, average, columns == 1)
    preds = (preds[:, 1] if columns == 1 else preds).to(dtype)
    report = tm.multiclass_report(preds, target, metrics=[key], average=average)
    assert report[key].standard_error ** 2 == pytest.approx(variance, rel=1e-10)


def test_closed_forms_against_scipy():
    preds, target = multilabel(200, SIZE)
    report = tm.multilabel_report(preds, target, zero_division=math.nan)
    rows = torch.stack(
        [
            F.sample_f1(p[None], t[None], zero_division=math.nan)
            for p, t in zip(preds, target, strict=True)
        ]
    )
    assert report["sample_f1"].standard_error == pytest.approx(stats.sem(rows, nan_policy="omit"))
    first = report.classes[0]
    test = stats.binomtest(round(first["recall"] * first["support"]), int(first["support"]))
    assert (first["recall_low"], first["recall_high"]) == pytest.approx(
        test.proportion_ci(method="wilson")
    )
    for freedom in (3, 7, 50):
        assert critical_value(0.95, freedom) == pytest.approx(
            stats.t.ppf(0.975, freedom), rel=0.015
        )
        assert p_value(2.5, freedom) == pytest.approx(2 * stats.t.sf(2.5, freedom), rel=0.02)
    binary = tm.multiclass_report([1] * 6 + [0] * 22, [1] * 8 + [0] * 20)["recall"]
    assert (binary.low, binary.high) == pytest.approx(stats.beta(6.5, 2.5).interval(0.95), abs=0.02)


def test_hardest_pairs():
    batch = multiclass(300, SIZE)
    report = tm.multiclass_report(*batch)
    for key, table in [
        ("auc", F.mauc(*batch, average=None)),
        ("mcc", F.mmcc(*batch, average=None)),
    ]:
        ranked = sorted(
            (table[i, j].item(), str(i), str(j)) for i, j in itertools.combinations(range(SIZE), 2)
        )
        assert [(p["value"], p["first"], p["second"]) for p in report.hardest_pairs[key]] == ranked[
            :5
        ]


def test_undefined_cases_are_counted():
    report = tm.multiclass_report([0, 0, 1, 0], [0, 0, 1, 2], class_names=list("abcd"))
    assert "mauc" not in report
    assert report.undefined == {
        "pairs_without_mcc": 2, "classes_without_samples": 1,
        "pairs_left_out": 3, "classes_never_predicted": 1,
    }  # fmt: skip
    assert "no true sample: 1 (d)" in str(report)
    report = tm.multilabel_report(
        [[0, 0], [0, 0], [0, 0], [1, 0]], [[0, 0], [0, 0], [1, 0], [0, 0]]
    )
    assert list(report.undefined.values()) == [2, 1, 1, 1, 1]
    for empty in (tm.multiclass_report([], [], 3), tm.multilabel_report([], [], 3)):
        assert all(math.isnan(e.value) and e.note for e in empty.values())
        assert "n/a" in str(empty)


@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pd.Categorical])
def test_text_labels(hold):
    preds, target = multiclass(100, SIZE)
    names = ["pear", "apple", "fig", "1", "0"]
    expected, texts = numbers(tm.multiclass_report(preds, target)), [names[c] for c in target]
    frame = pd.DataFrame(preds.numpy(), columns=names)[sorted(names)]
    assert_close(numbers(tm.multiclass_report(frame, hold(texts), class_names=names)), expected)
    predicted = hold([names[c] for c in preds.argmax(1)])
    assert_close(
        numbers(tm.multiclass_report(predicted, hold(texts), class_names=names)), expected[:-1]
    )
    with pytest.raises(ValueError, match="`target` holds 'plum', which is not among"):
        tm.multiclass_report(preds, hold([*texts[1:], "plum"]), class_names=names)
    with pytest.raises(ValueError, match="Pass `class_names`"):
        tm.multiclass_report(preds, hold(texts))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ci": 95}, "`ci` must be"),
        ({"seed": None}, "`seed` must be an integer"),
        ({"average": None}, "one value is needed"),
        ({"class_names": ["a"]}, "must hold 2 names"),
        ({"input_format": "raw"}, "no default `threshold`"),
        ({"weight_kind": "x"}, "`weight_kind` must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tm.multiclass_report([[0.1], [0.8]], [0, 1], **options)


def test_names_stay_text():
    report = tm.multiclass_report(*multiclass(100, SIZE), class_names=AWKWARD)
    shown = [name.replace("\n", "\\n") for name in AWKWARD]
    assert all(name in str(report) for name in shown)
    assert list(report.to_pandas("classes").index) == AWKWARD
    assert json.loads(json.dumps(report.to_dict()))["class_names"] == AWKWARD
    for page in (report._repr_html_(), MarkdownIt().enable("table").render(report.to_markdown())):
        rows = (
            ElementTree.fromstring(f"<body>{page}</body>")
            .findall(".//table")[1]
            .findall("tbody/tr")
        )
        assert [row[0].text.strip() for row in rows] == shown
        assert {len(row) for row in rows} == {6}
    lines = report.to_latex().split("\n\n")[1].splitlines()[4:-2]
    assert lines[0].startswith(r" a\_b \& \textless{}c\textgreater{}\textbar{}\$ ")
    for line in lines:
        bare = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[][*-]\}|\\\\$", "", line)
        assert re.findall(r"[][&%$#_{}\\~^<>|*]", bare) == ["&"] * 5


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_classes_keep_the_variance_of_their_samples(size):
    target = np.arange(300 * size) % 300
    is_hit = np.random.default_rng(0).random(len(target)) < 0.7
    report = tm.multiclass_report(np.where(is_hit, target, (target + 1) % 300), target, 300)
    for key in ("accuracy", "recall"):
        assert report[key].standard_error == pytest.approx(stats.sem(is_hit), rel=0.12)
    assert math.isnan(report["gmean"].low)
    assert "few samples" in report["gmean"].note


@each_kind
def test_a_suite_knows_fractional_weights_whose_sums_are_whole(report, suite, data, device):
    preds, target = (torch.cat([tensor, tensor]) for tensor in data(100, SIZE))
    weight, state = torch.full((200,), 12.5), suite(SIZE)
    state.update(preds, target, weight)
    assert "sampling weights" in next(iter(state.report().values())).note
    expected = report(preds, target, sample_weight=weight, weight_kind="counts")
    assert_close(numbers(state.report(weight_kind="counts")), numbers(expected), 1e-9)


def test_numbers_as_class_names():
    target = np.arange(30) % 3
    frame = pd.DataFrame(np.eye(3)[target])[[2, 0, 1]]
    assert tm.multiclass_report(frame, target, class_names=[0, 1, 2])["accuracy"].value == 1
    with pytest.raises(ValueError, match="a name or a position"):
        tm.multiclass_report([1, 2], [1, 2], class_names=np.array([1, 2, 3]))
    labels = np.array([1, 2, 2]).astype(str)
    report = tm.multiclass_report(labels, labels, class_names=[1, 2, 3])
    assert [row["support"] for row in report.classes] == [1, 2, 0]


def test_no_interval_is_a_point_and_every_gap_has_a_note():
    reports = [tm.multiclass_report([0.7], [1]), tm.multiclass_report([0, 1, 2], [1, 1, 1])]
    for report in [*reports, tm.multilabel_report([[1, 0]], [[1, 1]])]:
        for estimate in report.values():
            assert estimate.low != estimate.high
            assert estimate.note or not math.isnan(estimate.low + estimate.standard_error)
