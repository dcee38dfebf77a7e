"""Plots draw, and show the right numbers."""

import io

import matplotlib
import numpy as np
import pytest

import tensormetrics as tm
from tensormetrics import plots
from tests.table import SIZE, each, multiclass, multilabel
from tests.test_reports import AWKWARD

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    matplotlib.pyplot.close("all")


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)  # broken mathtext would raise here
    return figure.axes[0]


@each()
def test_every_metric(row):
    for options in [{}, *[o for o in row.options if o.get("average", "") is None][:1]]:
        metric = row.cls(SIZE, **options)
        value = metric(*row.data())
        ax = drawn(metric.plot()[0])
        if value.ndim < 2:
            assert np.ravel([line.get_ydata() for line in ax.lines]) == pytest.approx(
                value.numpy().ravel()
            )
            assert np.size(metric.plot([value, value])[1].lines[0].get_ydata()) == 2
        else:
            assert float(ax.texts[1].get_text()) == pytest.approx(
                value[value == value][1].item(), abs=0.005
            )


@pytest.mark.parametrize(
    ("make", "data"), [(tm.MulticlassMetrics, multiclass), (tm.MultilabelMetrics, multilabel)]
)
def test_suites(make, data):
    suite = make(SIZE)
    suite.update(*data(99, SIZE))
    assert len(suite.plot()) == len(suite)
    suite = make(SIZE, per_class=True, class_names=AWKWARD)
    value = suite(*data(99, SIZE))
    for val in (None, [value, value]):
        assert len(drawn(suite.plot(val, together=True)[0]).lines) == len(suite)


@pytest.mark.parametrize("classes", [3, 200])
def test_the_figures_of_a_report(classes):
    names = [f"$\\frac$ a very long name for class {index}" for index in range(classes)]
    report = tm.multiclass_report(*multiclass(2000, classes), class_names=names, ci=None)
    figures = report.figures()
    assert not matplotlib.pyplot.get_fignums()
    labels = [label.get_text() for label in drawn(figures["confusion_matrix"]).get_yticklabels()]
    assert len(set(labels)) == len(labels) <= 30
    np.testing.assert_array_equal(
        drawn(figures["pair_auc"]).images[0].get_array(), report.matrices["pair_auc"]
    )


def test_intervals():
    report = tm.multilabel_report(*multilabel(99, SIZE))
    ends = [
        segment[:, 0].tolist() for segment in drawn(report.plot()[0]).collections[0].get_segments()
    ]
    assert ends == [[estimate.low, estimate.high] for estimate in report.values()]
    with pytest.raises(ValueError, match=r"shape \(C, C\)"):
        plots.pair_heatmap([1, 2])
