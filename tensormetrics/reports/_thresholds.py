"""Find the threshold that is best for a metric.

As the threshold falls, scores turn positive one by one, and each changes the metric's sums by a
known amount. One sort and a running sum therefore give the value at every threshold.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensormetrics import _calls, _selection
from tensormetrics._evaluation import Definition, quiet_arithmetic
from tensormetrics._formulas.pairs import Confusion
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.batch import CUT, Batch
from tensormetrics._inputs.faults import kept_targets
from tensormetrics._inputs.options import InputFormat
from tensormetrics._inputs.rules import score_cuts
from tensormetrics._inputs.sources import Source
from tensormetrics._kernels.layout import Overlaps
from tensormetrics._kernels.portable.counts import overlap_terms, row_weight
from tensormetrics._statistics.counts import PairCounts
from tensormetrics.reports import _arguments

_BLOCK = 2**15  # stays in the cache
_MOST_SWEEPS = 10
_ROUNDING = 1e-12


class _Data(NamedTuple):
    """Ignored cells have a score of -inf, and are not true."""

    scores: np.ndarray
    true: np.ndarray
    kept: np.ndarray
    weight: np.ndarray


class _Ladder(NamedTuple):
    """Each distinct way to cut some scores, from no positives to all."""

    order: np.ndarray  # of the scores, falling
    positives: np.ndarray
    thresholds: np.ndarray


def tune_thresholds(
    scores: ArrayLike,
    target: ArrayLike,
    metric: Any = "sample_f1",
    *,
    per_label: bool = False,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> float | Tensor:
    """Return the `threshold` that is best for a metric, which takes its usual options.

    The metric is a multilabel one, or a count metric of two classes such as "gmean", "mcc" or
    "f1". `per_label` gives a tensor with a threshold for each column.

    >>> tune_thresholds([0.125, 0.25, 0.375, 0.5], [0, 0, 1, 1], "mcc")
    0.3125
    """
    if "threshold" in options:
        raise TypeError("`threshold` is what `tune_thresholds` finds. Leave it out.")
    key, all_options = _arguments.scalar_metric(metric, options)
    if key in _selection.AUCS:
        raise ValueError(f"{key} has no threshold. Choose a metric that counts predictions.")
    has_labels = key in _selection.MULTILABEL
    if per_label and not has_labels:
        return _tune_columns(Source(scores, target, sample_weight), key, options)

    if not has_labels and all_options.setdefault("num_classes", 2) != 2:
        raise ValueError(f"{key} has a threshold only for two classes.")
    all_options["threshold"] = 0.5
    definition, source = _calls.prepare(key, scores, target, sample_weight, False, **all_options)
    definition.statistic.take(source)  # checks the values
    reader = definition.statistic.reader
    data = _as_data(reader.read(source.preds, source.target, source.weight), has_labels)
    with quiet_arithmetic():
        ladder = _ladder(data.scores.ravel(), reader.input_format)
        if not has_labels:
            return _best(ladder, _binary_values(definition, data, ladder))
        search = _SetSearch(definition, data, -1.0 if key == "hamming_loss" else 1.0)
        shared = _best(ladder, search.shared_values(ladder))
        return (
            torch.from_numpy(search.per_label(shared, reader.input_format)) if per_label else shared
        )


def _tune_columns(source: Source, key: str, options: dict[str, Any]) -> Tensor:
    if source.target.ndim != 2 or source.preds.shape != source.target.shape:
        raise ValueError("`per_label` needs `scores` and `target` of one shape, (N, L).")
    columns = zip(source.preds.T, source.target.T, strict=True)
    found = [
        tune_thresholds(*pair, key, sample_weight=source.weight, **options) for pair in columns
    ]
    return torch.tensor(found, dtype=torch.float64, device="cpu")


def _as_data(batch: Batch | None, has_labels: bool) -> _Data:
    if batch is None or batch.rule.form != CUT:
        raise ValueError("`scores` must hold floats, for at least one sample. Integers are labels.")
    kept = kept_targets(batch)
    kept = torch.ones_like(batch.target, dtype=torch.bool) if kept is None else kept
    scores = batch.preds.detach().to(torch.promote_types(batch.preds.dtype, torch.float32))
    weight = row_weight(batch.weight, kept.any(1) if has_labels else kept, scores)
    tensors = scores.where(kept, -torch.inf), batch.target.bool() & kept, kept, weight
    return _Data(*(tensor.cpu().numpy() for tensor in tensors))


def _ladder(scores: np.ndarray, input_format: InputFormat) -> _Ladder:
    order = scores.argsort()[::-1]
    falling = scores[order].astype(np.float64)
    positives = np.concatenate([[0], np.flatnonzero(falling[1:] != falling[:-1]) + 1, [len(order)]])
    # Cut k must be at or above bounds[k + 1], and below bounds[k].
    bounds = np.concatenate([[np.inf], falling[positives[:-1]], [-np.inf]])
    if input_format == "raw":
        levels = np.concatenate([bounds[1:2], bounds[1:-1], bounds[-2:-1] - 1 - abs(bounds[-2])])
    else:
        levels = bounds.clip(0, 1) if input_format == "probs" else 1 / (1 + np.exp(-bounds))

    def fits(thresholds: np.ndarray) -> np.ndarray:
        cuts = score_cuts(thresholds, input_format)
        is_below = cuts < bounds[:-1]
        is_below[0] = True
        return is_below & (cuts >= bounds[1:])

    thresholds = levels[:-1] / 2 + levels[1:] / 2
    if not (is_fit := fits(thresholds)).all():  # neighbouring floats, or infinite scores
        thresholds = np.where(is_fit, thresholds, levels[1:])
        is_fit = fits(thresholds)
    return _Ladder(order, positives[is_fit], thresholds[is_fit])


def _best(ladder: _Ladder, values: np.ndarray) -> float:
    if np.isnan(values).all():
        raise ValueError("The metric is undefined at every threshold. Pass samples that count.")
    return float(ladder.thresholds[np.nanargmax(values)])


def _running(changes: np.ndarray, ladder: _Ladder) -> np.ndarray:
    """Return the total change at each cut."""
    totals = np.zeros(len(ladder.order) + 1)
    changes.ravel()[ladder.order].cumsum(out=totals[1:])
    return totals[ladder.positives]


def _binary_values(definition: Definition, data: _Data, ladder: _Ladder) -> np.ndarray:
    weights = [(data.weight * is_class).ravel() for is_class in (data.true, ~data.true)]
    tp, fp = (_running(weight, ladder) for weight in weights)
    # The same running sums give the totals, so that the last cut leaves exactly nothing.
    positives, negatives = (weight[ladder.order].cumsum()[-1] for weight in weights)

    def values(cuts: slice) -> np.ndarray:
        matrix = np.array([[negatives - fp[cuts], fp[cuts]], [positives - tp[cuts], tp[cuts]]])
        confusion = Confusion(np.moveaxis(matrix, -1, 0))
        takes_matrix = isinstance(definition.statistic, PairCounts)
        return definition.formula(confusion if takes_matrix else confusion.tally)

    return _in_blocks(values, len(tp), _BLOCK, 0)


class _SetSearch:
    """A multilabel metric as a sum over samples and their weight, of which more is better."""

    def __init__(self, definition: Definition, data: _Data, sign: float) -> None:
        self._fraction, self._sign = definition.formula.fraction, sign  # type: ignore[attr-defined]
        self._data = data
        self._true_sizes, self._kept_sizes = data.true.sum(1), data.kept.sum(1)

    def shared_values(self, ladder: _Ladder) -> np.ndarray:
        scores, true, kept, _ = self._data
        rows, labels = scores.shape
        start = np.zeros(2)

        def changes(block: slice) -> np.ndarray:
            order = scores[block].argsort(1)[:, ::-1]
            shared, predicted = (
                np.pad(np.take_along_axis(cells[block], order, 1).cumsum(1), ((0, 0), (1, 0)))
                for cells in (true, kept)
            )
            terms = self._terms(shared, predicted, (block, None))
            start[:] += terms[..., 0].sum(1)
            result = np.empty((2, *order.shape))
            np.put_along_axis(result, order[None], np.diff(terms), 2)
            return result

        return self._values(start, _in_blocks(changes, rows, max(1, _BLOCK // labels), 1), ladder)

    def per_label(self, shared_threshold: float, input_format: InputFormat) -> np.ndarray:
        """Move one label's threshold at a time to its best place, for as long as that gains."""
        scores, true, kept = (np.ascontiguousarray(cells.T) for cells in self._data[:3])
        thresholds = np.full(len(scores), shared_threshold)
        ladders = [_ladder(column, input_format) for column in scores]
        is_on = scores > score_cuts(thresholds, input_format)[:, None]
        shared, predicted = (is_on & true).sum(0), is_on.sum(0)
        terms, settled = self._row_terms(shared, predicted), 0
        for step in range(_MOST_SWEEPS * len(scores)):
            label = step % len(scores)
            flip = np.where(is_on[label], -1, 1) * kept[label]
            flipped = self._row_terms(shared + flip * true[label], predicted + flip)
            off = np.where(is_on[label], flipped, terms)
            values = self._values(off.sum(1), (flipped - terms) * flip, ladders[label])
            total, weight = terms.sum(1)
            settled += 1
            if (values > total / weight + _ROUNDING).any():
                thresholds[label], settled = _best(ladders[label], values), 1
                moved = is_on[label] != (
                    scores[label] > score_cuts(thresholds, input_format)[[label]]
                )
                is_on[label] ^= moved
                shared, predicted = shared + moved * flip * true[label], predicted + moved * flip
                terms = np.where(moved, flipped, terms)
            if settled == len(scores):
                break
        return thresholds

    def _values(self, start: np.ndarray, changes: np.ndarray, ladder: _Ladder) -> np.ndarray:
        total, weight = start[0] + _running(changes[0], ladder), start[1]
        if changes[1].any():  # with `zero_division=nan`, samples come and go
            weight = weight + _running(changes[1], ladder)
        return np.where(weight > _ROUNDING * self._data.weight.sum(), total / weight, np.nan)

    def _row_terms(self, shared: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return _in_blocks(lambda b: self._terms(shared[b], predicted[b], b), len(shared), _BLOCK, 1)

    def _terms(self, shared: np.ndarray, predicted: np.ndarray, rows: Any) -> np.ndarray:
        true = np.broadcast_to(self._true_sizes[rows], shared.shape)
        sizes = (torch.from_numpy(s.astype(float)) for s in (shared, true, predicted))
        fields = overlap_terms(*sizes, torch.from_numpy(self._kept_sizes[rows]))  # type: ignore
        part, whole = self._fraction(Overlaps(*fields.numpy()))
        return np.stack([self._sign * part, whole]) * self._data.weight[rows]


def _in_blocks(work: Callable[[slice], Any], length: int, step: int, axis: int) -> np.ndarray:
    return np.concatenate([work(slice(at, at + step)) for at in range(0, length, step)], axis)
