"""A task, an interface and a form of input, made into a job with every peer that can do it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchmetrics import MetricCollection, classification
from torchmetrics.functional import classification as functions

import tensormetrics as tm
from benchmarks import contenders, data, workflows
from benchmarks.contenders import Run
from benchmarks.jobs import Job
from tensormetrics import functional as F

_EPOCH_BATCH = 512
_MOST_PAIRED_CLASSES = 100  # beyond this, pair by pair is far behind
_MOST_MATRIX_CLASSES = 1000


class Form(NamedTuple):
    """How the usual input is changed, and the options that go with that."""

    change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = lambda *pair: pair
    options: dict[str, Any] = {}  # noqa: RUF012
    weighted: bool = False


class Case(NamedTuple):
    task: str  # "precision", "binary F1", "MAUC", "binary AUC" or "subset accuracy"
    interface: str  # "function", "update", "forward", "compute" or "epoch"
    width: int
    form: Form


def job(case: Case, rows: int, note: str = "", **settings: Any) -> Job:
    make, ours, peers = _TASKS[case.task]
    return Job(
        ", ".join(filter(None, [case.task, case.interface, note])),
        lambda *sizes: case.form.change(*make(*sizes)),
        rows,
        case.width,
        functools.partial(_ours, case, *ours),
        {name: contender for name, contender in peers(case).items() if contender},
        **settings,
    )


def _through(interface: str, make: Any, function: Any, *batch: Tensor) -> Run:
    """Call `function`, or the metric that `make` gives, through an interface."""
    if interface == "function":
        return Run(lambda: function(*batch))
    metric = make().to(batch[0].device)
    if interface == "update":
        return Run(lambda: metric.update(*batch), lambda _: metric.compute())
    if interface == "forward":
        return Run(lambda: metric(*batch))
    if interface == "compute":
        metric.update(*batch)
        return Run(metric.compute)
    batches = list(zip(*(tensor.split(_EPOCH_BATCH) for tensor in batch), strict=True))

    def epoch() -> Any:
        metric.reset()
        for part in batches:
            metric.update(*part)
        return metric.compute()

    return Run(epoch)


def _weight(target: Tensor) -> Tensor:
    return torch.rand(len(target), generator=torch.Generator().manual_seed(0)).to(target.device)


def _value(case: Case, function: Any, preds: Tensor, target: Tensor, **options: Any) -> Tensor:
    weight = _weight(target) if case.form.weighted else None
    return function(preds, target, case.width, sample_weight=weight, **case.form.options, **options)


def _ours(case: Case, cls: Any, function: Any, preds: Tensor, target: Tensor) -> Run:
    options = case.form.options

    def call(preds: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return function(preds, target, case.width, sample_weight=weight, **options)

    def make() -> Any:
        return cls(case.width, compute_with_cache=False, **options)

    weight = [_weight(target)] if case.form.weighted else []
    return _through(case.interface, make, call, preds, target, *weight)


def _torchmetrics(case: Case, cls: Any, function: Any, *args: Any, expected: Any = None) -> Any:
    options = {"validate_args": False, "ignore_index": case.form.options.get("ignore_index")}
    threshold = case.form.options.get("threshold")

    def contender(preds: Tensor, target: Tensor) -> Run:
        if threshold is not None:  # it broadcasts once the checks are off
            options["threshold"] = torch.tensor(threshold, device=preds.device)
        run = _through(
            case.interface,
            lambda: cls(*args, compute_with_cache=False, **options),
            lambda *pair: function(*pair, *args, **options),
            preds,
            target,
        )
        return run._replace(expected=expected and (lambda: _value(case, expected, preds, target)))

    return not case.form.weighted and contender


def _torcheval(case: Case, cls: str, function: str, expected: Any = None, **options: Any) -> Any:
    def contender(preds: Tensor, target: Tensor) -> Run:
        from torcheval import metrics

        if "threshold" in case.form.options:
            options["threshold"] = torch.tensor(case.form.options["threshold"], device=preds.device)
        elif case.form.options.get("input_format") == "logits" and "AUROC" not in cls:
            options.update({} if "Multiclass" in cls else {"threshold": 0.0})
        make = functools.partial(getattr(metrics, cls), **options)
        call = functools.partial(getattr(metrics.functional, function), **options)
        run = _through(case.interface, make, call, preds, target)
        return run._replace(expected=expected and (lambda: _value(case, expected, preds, target)))

    is_plain = not case.form.weighted and "ignore_index" not in case.form.options
    return is_plain and case.interface != "forward" and contender


def _whole_set(case: Case, contender: Any) -> Any:
    """For peers that have only a function of plain scores."""
    return (
        case.interface == "function"
        and not case.form.weighted
        and not case.form.options
        and contender
    )


def _weighted_sklearn(case: Case, name: str, decide: Any, **options: Any) -> Any:
    def contender(preds: Tensor, target: Tensor) -> Run:
        from sklearn import metrics

        function, weight = getattr(metrics, name), _weight(target).double().numpy()
        scores, labels = preds.numpy(), target.numpy()
        return Run(lambda: function(labels, decide(scores), sample_weight=weight, **options))

    return case.form.weighted and contender


def _precision_peers(case: Case) -> dict[str, Any]:
    size, options = case.width, {"average": "macro", "zero_division": 0}
    matrix = classification.MulticlassConfusionMatrix, None, size
    keeps_matrix = case.interface == "update" and size <= _MOST_MATRIX_CLASSES
    return {
        "torchmetrics": _torchmetrics(
            case, classification.MulticlassPrecision, functions.multiclass_precision, size
        ),
        "torchmetrics, matrix": keeps_matrix
        and _torchmetrics(case, *matrix, expected=F.confusion_matrix),
        "torcheval": _torcheval(
            case, "MulticlassPrecision", "multiclass_precision", num_classes=size, average="macro"
        ),
        "scikit-learn": _weighted_sklearn(
            case, "precision_score", lambda s: s.argmax(1), **options
        ),
    }


def _binary_f1_peers(case: Case) -> dict[str, Any]:
    return {
        "torchmetrics": _torchmetrics(
            case, classification.BinaryF1Score, functions.binary_f1_score
        ),
        "torcheval": _torcheval(case, "BinaryF1Score", "binary_f1_score"),
    }


def _mauc_peers(case: Case) -> dict[str, Any]:
    size, peer = case.width, (classification.MulticlassAUROC, functions.multiclass_auroc)
    pooled = F.ovr_auc
    as_they_are = "input_format" not in case.form.options
    return {
        "scors, pair by pair": size <= _MOST_PAIRED_CLASSES
        and _whole_set(case, contenders.scors_pairs),
        "torchmetrics, one-vs-rest": _torchmetrics(case, *peer, size, expected=pooled),
        "torcheval, one-vs-rest": as_they_are
        and _torcheval(case, "MulticlassAUROC", "multiclass_auroc", pooled, num_classes=size),
    }


def _binary_auc_peers(case: Case) -> dict[str, Any]:
    def weighted_scors(preds: Tensor, target: Tensor) -> Run:
        import scors

        labels, scores, weight = target.bool().numpy(), preds.numpy(), _weight(target).numpy()
        return Run(lambda: scors.roc_auc(labels, scores, weights=weight), tolerance=1e-4)

    return {
        "scors": weighted_scors
        if case.form.weighted
        else _whole_set(case, contenders.scors_binary),
        "torchmetrics": _torchmetrics(case, classification.BinaryAUROC, functions.binary_auroc),
        "torcheval": _torcheval(case, "BinaryAUROC", "binary_auroc"),
    }


def _subset_peers(case: Case) -> dict[str, Any]:
    peer = classification.MultilabelExactMatch, functions.multilabel_exact_match, case.width
    return {
        "torchmetrics": _torchmetrics(case, *peer),
        "torcheval": _torcheval(case, "MultilabelAccuracy", "multilabel_accuracy"),
        "scikit-learn": _weighted_sklearn(case, "accuracy_score", lambda scores: scores > 0.5),
    }


_MACRO_PRECISION = [functools.partial(p, average="macro") for p in (tm.Precision, F.precision)]
_TASKS = {
    "precision": (data.multiclass, _MACRO_PRECISION, _precision_peers),
    "binary F1": (data.binary, (tm.F1, F.f1), _binary_f1_peers),
    "MAUC": (data.multiclass, (tm.MAUC, F.mauc), _mauc_peers),
    "binary AUC": (data.binary, (tm.MAUC, F.mauc), _binary_auc_peers),
    "subset accuracy": (data.multilabel, (tm.SubsetAccuracy, F.subset_accuracy), _subset_peers),
}


def group_job(kind: str, interface: str, rows: int, classes: int) -> Job:
    """Precision, recall and MCC, in a "suite" or a plain "collection"."""
    members = {"precision": tm.Precision, "recall": tm.Recall, "mcc": tm.MCC}

    def ours() -> MetricCollection:
        if kind == "suite":
            return tm.MulticlassMetrics(classes, metrics=list(members))
        return MetricCollection({key: cls(classes) for key, cls in members.items()})

    peer = functools.partial(_through, interface, lambda: workflows.three_counts(classes), None)
    contender = functools.partial(_through, interface, ours, None)
    name = f"{kind}, {interface}"
    return Job(name, data.multiclass, rows, classes, contender, {"torchmetrics": peer})
