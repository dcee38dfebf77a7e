"""From predictions to a table of results: intervals, comparisons and thresholds."""

from tensormetrics._uncertainty.estimates import Comparison, Estimate
from tensormetrics.reports._comparison import compare
from tensormetrics.reports._from_data import multiclass_report, multilabel_report
from tensormetrics.reports._report import Report
from tensormetrics.reports._thresholds import tune_thresholds

__all__ = [
    "Comparison",
    "Estimate",
    "Report",
    "compare",
    "multiclass_report",
    "multilabel_report",
    "tune_thresholds",
]
