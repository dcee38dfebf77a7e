"""Independent answers, from scikit-learn, imbalanced-learn and brute force. All take NumPy."""

import itertools
import math
import warnings

import numpy as np
from imblearn.metrics import geometric_mean_score
from sklearn import metrics


def from_labels(score, **defaults):
    def reference(preds, target, weight=None, **options):
        predicted = preds.argmax(1) if preds.ndim == 2 else preds
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return score(target, predicted, sample_weight=weight, **defaults | options)

    return reference


precision = from_labels(metrics.precision_score, average="macro", zero_division=0)
recall = from_labels(metrics.recall_score, average="macro", zero_division=0)
f1 = from_labels(metrics.f1_score, average="macro", zero_division=0)
accuracy = from_labels(metrics.accuracy_score)
gmean = from_labels(geometric_mean_score)
mcc = from_labels(metrics.matthews_corrcoef)
confusion_matrix = from_labels(metrics.confusion_matrix)


def over_pairs(pair_value, classes, target, weight, average):
    sizes = np.bincount(target, weight, classes)
    table = np.full((classes, classes), np.nan)
    for i, j in itertools.combinations(np.flatnonzero(sizes), 2):
        table[i, j] = table[j, i] = pair_value(i, j)
    if average is None:
        return table
    defined = ~np.isnan(table)
    weights = sizes[:, None] + sizes if average == "weighted" else np.ones_like(table)
    return np.average(table[defined], weights=weights[defined]) if defined.any() else np.nan


def mmcc(preds, target, weight=None, average="macro", zero_division=0):
    predicted = preds.argmax(1)
    weight = np.ones(len(target)) if weight is None else weight

    def pair(i, j):
        (tp, fn), (fp, tn) = [
            [weight[(target == a) & (predicted == b)].sum() for b in (i, j)] for a in (i, j)
        ]
        spread = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return (tp * tn - fp * fn) / spread if spread else zero_division

    return over_pairs(pair, preds.shape[1], target, weight, average)


def win_chance(scores, winners, losers, weight):
    weight = np.ones(len(scores)) if weight is None else weight
    a, b = scores[winners][:, None], scores[losers]
    return np.average((a > b) + (a == b) / 2, weights=weight[winners][:, None] * weight[losers])


def mauc(preds, target, weight=None, average="macro"):
    def pair(i, j):
        forth = win_chance(preds[:, i], target == i, target == j, weight)
        return (forth + win_chance(preds[:, j], target == j, target == i, weight)) / 2

    return over_pairs(pair, preds.shape[1], target, weight, average)


def ovr_auc(preds, target, weight=None, average="macro"):
    one_hot = np.eye(preds.shape[1])[target]
    return metrics.roc_auc_score(one_hot, preds, sample_weight=weight, average=average)


def log_odds(logits):
    """Summed exactly, so that the order of the other classes cannot show, and then rounded."""
    shifted = logits.astype(float) - logits.max(1, keepdims=True)
    odds = np.empty_like(shifted)
    for row, column in np.ndindex(*odds.shape):
        others = np.delete(shifted[row], column)
        total = math.fsum(np.exp(others - others.max()))
        odds[row, column] = shifted[row, column] - others.max() - math.log(total / len(others))
    return odds.astype(np.float32)


def over_samples(fraction):
    """The mean of a fraction of two Python sets and the number of labels."""

    def reference(preds, target, weight=None, zero_division="agree", threshold=0.5):
        values = []
        for scores, truth in zip(preds.astype(float), target, strict=True):
            kept = truth >= 0
            true = set(np.flatnonzero(truth == 1))
            predicted = set(np.flatnonzero((scores > threshold) & kept))
            part, whole = fraction(true, predicted, kept.sum())
            undefined = float(true == predicted) if zero_division == "agree" else zero_division
            values.append(np.nan if not kept.any() else part / whole if whole else undefined)
        counted = ~np.isnan(values)
        weight = np.ones(len(target)) if weight is None else weight
        return np.average(np.array(values)[counted], weights=weight[counted])

    return reference


hamming_loss = over_samples(lambda q, m, labels: (len(q ^ m), labels))
subset_accuracy = over_samples(lambda q, m, labels: (q == m, 1))
sample_jaccard = over_samples(lambda q, m, labels: (len(q & m), len(q | m)))
sample_precision = over_samples(lambda q, m, labels: (len(q & m), len(m)))
sample_recall = over_samples(lambda q, m, labels: (len(q & m), len(q)))
sample_f1 = over_samples(lambda q, m, labels: (2 * len(q & m), len(q) + len(m)))


def delong_variance(preds, target, other=None, key="mauc", average="macro", lone=False):
    """The variance of an AUC, or of its difference from `other`'s, from every pair of samples."""
    sizes, places = np.bincount(target), np.zeros(len(target))
    pairs = [(1, 0)] if lone else list(itertools.permutations(range(len(sizes)), 2))
    if key == "mauc":
        shares = [sizes[i] + sizes[j] if average == "weighted" else 1 for i, j in pairs]
    else:
        by_class = sizes if average == "weighted" else np.ones(len(sizes))
        shares = [by_class[i] * sizes[j] / (len(target) - sizes[i]) for i, j in pairs]
    for (i, j), share in zip(pairs, np.divide(shares, sum(shares)), strict=True):
        for scores, sign in [(preds, 1)] + ([] if other is None else [(other, -1)]):
            a, b = scores[target == i, i][:, None], scores[target == j, i]
            wins = (a > b) + (a == b) / 2
            places[target == i] += sign * share * wins.mean(1)
            places[target == j] += sign * share * wins.mean(0)
    return sum(places[target == c].var(ddof=1) / size for c, size in enumerate(sizes))
