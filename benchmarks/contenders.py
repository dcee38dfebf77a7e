"""How each library does each job. Peers run with their input checks off where they can."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

import tensormetrics as tm
from tensormetrics import functional as F


class Run(NamedTuple):
    """`call` is timed. `answer` turns the result of its first call into the value to check."""

    call: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result
    expected: Callable[[], Any] | None = None  # for a peer that does a different, smaller job
    tolerance: float = 1e-5  # most peers work in float32


Contender = Callable[[Tensor, Tensor], Run]


def updating(metric: Any, preds: Tensor, target: Tensor, expected: Any = None) -> Run:
    metric.to(preds.device)
    return Run(lambda: metric.update(preds, target), lambda _: metric.compute(), expected)


def forwarding(metric: Any, preds: Tensor, target: Tensor) -> Run:
    metric.to(preds.device)
    return Run(lambda: metric(preds, target))


def scors_pairs(preds: Tensor, target: Tensor) -> Run:
    import scors

    scores, labels = preds.movedim(1, -1).flatten(0, -2).numpy(), target.flatten().numpy()

    def mauc() -> float:
        by_class = [np.ascontiguousarray(scores[labels == c].T) for c in range(scores.shape[1])]
        aucs = []
        for i, j in itertools.combinations(range(len(by_class)), 2):
            is_i = np.arange(by_class[i].shape[1] + by_class[j].shape[1]) < by_class[i].shape[1]
            aucs.append(scors.roc_auc(is_i, np.concatenate([by_class[i][i], by_class[j][i]])))
            aucs.append(scors.roc_auc(~is_i, np.concatenate([by_class[i][j], by_class[j][j]])))
        return float(np.mean(aucs))

    return Run(mauc)


def scors_binary(preds: Tensor, target: Tensor) -> Run:
    import scors

    scores, labels = preds.numpy(), target.numpy().astype(bool)
    return Run(lambda: scors.roc_auc(labels, scores))


def sklearn_auc(preds: Tensor, target: Tensor) -> Run:
    from sklearn.metrics import roc_auc_score

    return Run(lambda: roc_auc_score(target.numpy(), preds.numpy(), multi_class="ovo"))


def torchmetrics_auc(preds: Tensor, target: Tensor) -> Run:
    from torchmetrics.functional.classification import binary_auroc, multiclass_auroc

    if preds.ndim == 1:
        return Run(lambda: binary_auroc(preds, target, validate_args=False))
    return Run(
        lambda: multiclass_auroc(preds, target, preds.shape[1], validate_args=False),
        expected=lambda: F.ovr_auc(preds, target),
    )


def torcheval_auc(preds: Tensor, target: Tensor) -> Run:
    from torcheval.metrics.functional import binary_auroc, multiclass_auroc

    if preds.ndim == 1:
        return Run(lambda: binary_auroc(preds, target))
    return Run(
        lambda: multiclass_auroc(preds, target, num_classes=preds.shape[1]),
        expected=lambda: F.ovr_auc(preds, target),
    )


def torchmetrics_recall(preds: Tensor, target: Tensor) -> Run:
    from torchmetrics.classification import MulticlassRecall

    return updating(MulticlassRecall(preds.shape[1], validate_args=False), preds, target)


def torchmetrics_matrix(preds: Tensor, target: Tensor) -> Run:
    from torchmetrics.classification import MulticlassConfusionMatrix

    metric = MulticlassConfusionMatrix(preds.shape[1], validate_args=False)
    return updating(metric, preds, target, lambda: F.confusion_matrix(preds, target))


def torcheval_precision(preds: Tensor, target: Tensor) -> Run:
    from torcheval.metrics import MulticlassPrecision

    metric = MulticlassPrecision(num_classes=preds.shape[1], average="macro")
    return updating(metric, preds, target, lambda: F.precision(preds, target))


def ignite_matrix(preds: Tensor, target: Tensor) -> Run:
    from ignite.metrics import ConfusionMatrix

    metric = ConfusionMatrix(preds.shape[1], device=preds.device)
    return Run(
        lambda: metric.update((preds, target)),
        lambda _: metric.compute(),
        lambda: F.confusion_matrix(preds, target),
    )


def sklearn_recall(preds: Tensor, target: Tensor) -> Run:
    from sklearn.metrics import recall_score

    scores, labels = preds.numpy(), target.numpy()
    return Run(lambda: recall_score(labels, scores.argmax(1), average="macro", zero_division=0))


def imblearn_gmean(preds: Tensor, target: Tensor) -> Run:
    from imblearn.metrics import geometric_mean_score

    scores, labels = preds.numpy(), target.numpy()
    return Run(
        lambda: geometric_mean_score(labels, scores.argmax(1)),
        expected=lambda: F.gmean(preds, target),
    )


def torchmetrics_mcc(preds: Tensor, target: Tensor) -> Run:
    from torchmetrics.classification import MulticlassMatthewsCorrCoef

    metric = MulticlassMatthewsCorrCoef(preds.shape[1], validate_args=False)
    return forwarding(metric, preds, target)


def sklearn_mcc(preds: Tensor, target: Tensor) -> Run:
    from sklearn.metrics import matthews_corrcoef

    return Run(lambda: matthews_corrcoef(target.numpy(), preds.numpy().argmax(1)))


def torcheval_sets(criteria: str) -> Contender:
    def contender(preds: Tensor, target: Tensor) -> Run:
        from torcheval.metrics import MultilabelAccuracy

        def hamming_score() -> Tensor:
            return 1 - F.hamming_loss(preds, target)

        expected = hamming_score if criteria == "hamming" else None
        return updating(MultilabelAccuracy(criteria=criteria), preds, target, expected)

    return contender


def torchmetrics_exact_match(preds: Tensor, target: Tensor) -> Run:
    from torchmetrics.classification import MultilabelExactMatch

    return updating(MultilabelExactMatch(preds.shape[1], validate_args=False), preds, target)


def ignite_exact_match(preds: Tensor, target: Tensor) -> Run:
    from ignite.metrics import Accuracy

    metric = Accuracy(is_multilabel=True, device=preds.device)
    return Run(lambda: metric.update(((preds > 0.5).long(), target)), lambda _: metric.compute())


def sklearn_exact_match(preds: Tensor, target: Tensor) -> Run:
    from sklearn.metrics import accuracy_score

    return Run(lambda: accuracy_score(target.numpy(), preds.numpy() > 0.5))


def our_mauc(preds: Tensor, target: Tensor) -> Run:
    return Run(lambda: F.mauc(preds, target))


def our_recall(preds: Tensor, target: Tensor) -> Run:
    return updating(tm.Recall(preds.shape[1]), preds, target)


def our_mcc(preds: Tensor, target: Tensor) -> Run:
    return forwarding(tm.MCC(preds.shape[1]), preds, target)


def our_sets(preds: Tensor, target: Tensor) -> Run:
    return updating(tm.SubsetAccuracy(preds.shape[1]), preds, target)
