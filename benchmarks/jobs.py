"""The jobs to time, and the ratio to the fastest peer that each aims for on a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from torch import Tensor

from benchmarks import contenders as c
from benchmarks import data, workflows
from benchmarks.contenders import Contender

CPU_ONLY_PEERS = ("scors", "scikit-learn", "imbalanced-learn")


class Job(NamedTuple):
    name: str
    make_input: Callable[[int, int, int], tuple[Tensor, Tensor]]
    rows: int
    width: int
    ours: Contender
    peers: dict[str, Contender]
    target: float = 2
    setting: Callable[[], AbstractContextManager] = nullcontext
    before: Callable[[], object] | None = None  # runs ahead of each timed call


_MAUC = {
    "scors, pair by pair": c.scors_pairs,
    "torchmetrics, one-vs-rest": c.torchmetrics_auc,
    "torcheval, one-vs-rest": c.torcheval_auc,
}
_MAUC_WITH_SKLEARN = _MAUC | {"scikit-learn": c.sklearn_auc}  # it takes minutes on 1,000 classes
_BINARY_AUC = {
    "scors": c.scors_binary,
    "torchmetrics": c.torchmetrics_auc,
    "torcheval": c.torcheval_auc,
    "scikit-learn": c.sklearn_auc,
}
_COUNTS = {
    "torchmetrics, recall": c.torchmetrics_recall,
    "torchmetrics, matrix": c.torchmetrics_matrix,
    "torcheval": c.torcheval_precision,
    "ignite": c.ignite_matrix,
    "scikit-learn": c.sklearn_recall,
    "imbalanced-learn": c.imblearn_gmean,
}
_MCC = {"torchmetrics": c.torchmetrics_mcc, "scikit-learn": c.sklearn_mcc}
_SETS = {
    "torcheval, exact match": c.torcheval_sets("exact_match"),
    "torcheval, Hamming": c.torcheval_sets("hamming"),
    "torchmetrics": c.torchmetrics_exact_match,
    "ignite": c.ignite_exact_match,
    "scikit-learn": c.sklearn_exact_match,
}
_COLLECTION = {"torchmetrics, three metrics": workflows.torchmetrics_collection}
_BINS = {"torchmetrics, 200 thresholds": workflows.torchmetrics_bins}
_REPORT = {"scikit-learn, MAUC alone": c.sklearn_auc}
_GRID = {"scikit-learn, 100 thresholds": workflows.sklearn_grid}

JOBS = [
    Job("exact MAUC", data.multiclass, 1_000_000, 10, c.our_mauc, _MAUC_WITH_SKLEARN, 10),
    Job("exact MAUC", data.multiclass, 200_000, 100, c.our_mauc, _MAUC_WITH_SKLEARN, 15),
    Job("exact MAUC", data.multiclass, 50_000, 1_000, c.our_mauc, _MAUC, 20),
    Job("binary AUC", data.binary, 1_000_000, 2, c.our_mauc, _BINARY_AUC, 3),
    Job("count update", data.multiclass, 1_000_000, 10, c.our_recall, _COUNTS, 6),
    Job("count update", data.multiclass, 100_000, 1_000, c.our_recall, _COUNTS, 4),
    Job("count update", data.multiclass, 256, 10, c.our_recall, _COUNTS, 3),
    Job("count update", data.multiclass, 256, 1_000, c.our_recall, _COUNTS, 6),
    Job("MCC forward", data.multiclass, 256, 10, c.our_mcc, _MCC, 4),
    Job("MCC forward", data.multiclass, 256, 1_000, c.our_mcc, _MCC, 50),
    Job("multilabel update", data.multilabel, 1_000_000, 14, c.our_sets, _SETS, 15),
    Job("multilabel update", data.multilabel, 50_000, 1_000, c.our_sets, _SETS, 20),
    Job("multilabel update", data.multilabel, 256, 14, c.our_sets, _SETS, 4),
    Job("suite forward", data.multiclass, 256, 10, workflows.our_suite, _COLLECTION, 4),
    Job("binned AUC update", data.multiclass, 256, 10, workflows.our_bins, _BINS, 10),
    Job("binned AUC update", data.multiclass, 20_000, 10, workflows.our_bins, _BINS, 10),
    Job("report", data.multiclass, 1_000_000, 10, workflows.our_report, _REPORT, 4),
    Job("tune one threshold", data.multilabel, 100_000, 14, workflows.our_tuning(False), _GRID, 10),
    Job("tune each label", data.multilabel, 100_000, 14, workflows.our_tuning(True), _GRID, 10),
]
