"""Compare two models on the same samples."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from tensormetrics import _definitions, _selection
from tensormetrics._evaluation import Definition, quiet_arithmetic
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.faults import kept_targets, nearest_label
from tensormetrics._inputs.options import check_class_names, check_fraction, check_pair_table_fits
from tensormetrics._inputs.sizes import infer_size
from tensormetrics._inputs.sources import Source, in_step
from tensormetrics._kernels.layout import Overlaps
from tensormetrics._kernels.portable.counts import predicted_classes, row_overlaps, row_weight
from tensormetrics._statistics.scores import Scores
from tensormetrics._uncertainty import aucs, counts
from tensormetrics._uncertainty.estimates import Comparison, critical_value, p_value
from tensormetrics.reports import _arguments
from tensormetrics.reports._arguments import WeightKind

_ROUNDING = 1e-12
_NORMAL_SAMPLES = 20  # from this many in each of two classes, DeLong's own normal test holds


class _Noise(NamedTuple):
    """How a difference varies: around `centre`, as Student's t times `error`."""

    centre: float
    error: float
    freedom: float = math.inf


def compare(
    metric: Any,
    preds_a: ArrayLike,
    preds_b: ArrayLike,
    target: ArrayLike,
    *,
    ci: float = 0.95,
    seed: int = 0,
    class_names: Sequence[Any] | None = None,
    sample_weight: ArrayLike | None = None,
    weight_kind: WeightKind = "auto",
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Return the paired difference a - b in a metric, given by its key, with that one's options.

    >>> compare("accuracy", [0, 1, 1, 0], [0, 1, 1, 0], [0, 1, 0, 0]).p_value
    1.0
    """
    _arguments.check_level(check_fraction(ci, "ci"), seed)
    key, options = _arguments.scalar_metric(metric, options)
    target = _arguments.in_order_of(class_names, target)
    if key not in _selection.MULTILABEL:
        target = _arguments.encode_target(target, class_names)
    sources = [
        Source(_arguments.encode(preds, name, class_names), target, sample_weight, progress)
        for name, given in [("preds_a", preds_a), ("preds_b", preds_b)]
        for preds in [_arguments.in_order_of(class_names, given)]
    ]
    definition = _define(key, sources, class_names, options)
    statistic = definition.statistic
    with quiet_arithmetic():
        summaries = [statistic.summarise_source(source) for source in sources]
        if definition.omits_absent:
            definition.warn(key, summaries[0], set(), stacklevel=2)
        a, b = (float(definition.value(summary)) for summary in summaries)
        if math.isnan(a - b):
            return Comparison(math.nan, math.nan, math.nan, math.nan, math.nan, a, b)
        weights_count = _arguments.weights_count_rows(sources[0], statistic.reader, weight_kind)
        if key in _selection.AUCS:
            support = _arguments.to_numpy(summaries[0]).support
            noise = _auc_noise(definition, sources, support, (a, b), weights_count, ci)
        elif key in _selection.MULTILABEL:
            noise = _mean_noise(definition, sources, (a, b), weights_count)
        else:
            noise = _count_noise(definition, sources, weights_count, seed)

    centre, error, freedom = noise
    widest, reach = 2.0 if key.endswith("mcc") else 1.0, critical_value(ci, freedom) * error
    is_even = abs(a - b) <= _ROUNDING
    centre = 0.0 if is_even else centre
    low, high = max(min(centre - reach, a - b), -widest), min(max(centre + reach, a - b), widest)
    p = p_value(centre / error, freedom) if centre * (a - b) > 0 else 1.0
    return Comparison(a - b, low, high, p, error, a, b)


def _define(key: str, sources: list[Source], names: Any, options: dict[str, Any]) -> Definition:
    size = options.pop("num_classes", options.pop("num_labels", None))
    if names is not None:
        size = len(check_class_names(names, len(names) if size is None else size))
    if size is None:
        kind = _definitions.BY_KEY[key][0]
        size = max(infer_size(kind, source, options["ignore_index"]) for source in sources)
    if key == "mmcc" and size > counts.MAX_DRAWN_MATRIX_CLASSES:
        most = counts.MAX_DRAWN_MATRIX_CLASSES
        raise ValueError(f"MMCC can be compared on at most {most:,} classes. Compare MCC.")
    if key in _selection.AUCS:
        check_pair_table_fits(size)
    return _definitions.by_key(key, size, sources[0].device, **options)


def _auc_noise(
    definition: Definition,
    sources: list[Source],
    support: np.ndarray,
    values: tuple[float, float],
    weights_count: bool,
    ci: float,
) -> _Noise:
    statistic, shares = definition.statistic, aucs.pair_shares(definition, support)
    assert isinstance(statistic, Scores)
    rows, other_rows = map(statistic.rows_of, sources)
    (places_a, own), (places_b, _) = (aucs.placements(each, shares) for each in (rows, other_rows))
    spread = aucs.spread_of(places_a - places_b, own, rows, shares, weights_count)
    difference = values[0] - values[1]
    if spread.standard_error > 0:
        is_normal = len(spread.samples) == 2 and spread.samples.min() >= _NORMAL_SAMPLES
        return _Noise(difference, spread.standard_error, math.inf if is_normal else spread.freedom)
    # DeLong's variance is 0 or undefined, so take each model's own interval, unpaired.
    errors = []
    for value, places in zip(values, (places_a, places_b), strict=True):
        spread = aucs.spread_of(places, own, rows, shares, weights_count)
        low, high = aucs.interval(value, spread, ci)
        errors.append(max(value - low, high - value) / critical_value(ci))
    return _Noise(difference, math.hypot(*errors))


def _mean_noise(
    definition: Definition, sources: list[Source], values: tuple[float, float], weights_count: bool
) -> _Noise:
    """The variance of a difference of two ratios of sums, to first order."""
    fraction, reader = definition.formula.fraction, definition.statistic.reader  # type: ignore
    products, wholes, squares_total = np.zeros((2, 2)), np.zeros(2), 0.0
    for batches in in_step(sources, reader):
        kept = kept_targets(batches[0])
        terms = [fraction(Overlaps(*row_overlaps(batch, kept))) for batch in batches]
        part, whole = (torch.stack(each) for each in zip(*terms, strict=True))
        weight = row_weight(batches[0].weight, None if kept is None else kept.any(1), part)
        squares = weight if weights_count else weight**2
        residuals = part - part.new_tensor(values)[:, None] * whole
        products += ((residuals * squares) @ residuals.T).cpu().numpy()
        wholes += (whole * weight).sum(1).cpu().numpy()
        squares_total += float((whole[0] * squares).sum())
    signs, samples = np.array([1, -1]) / wholes, wholes[0] ** 2 / squares_total
    variance = float(signs @ products @ signs) * samples / max(samples - 1, _ROUNDING)
    if variance <= _ROUNDING / samples:  # no spread was seen: assume one sample's worth
        variance = 1 / samples**2
    return _Noise(values[0] - values[1], math.sqrt(variance), max(samples - 1, 1.0))


def _count_noise(
    definition: Definition, sources: list[Source], weights_count: bool, seed: int
) -> _Noise:
    reader, parts = definition.statistic.reader, []
    for batches in in_step(sources, reader):
        true = nearest_label(batches[0].target, reader.size).flatten()
        labels = torch.stack([true, *(predicted_classes(batch)[0] for batch in batches)])
        weight = row_weight(batches[0].weight, kept_targets(batches[0]), true[:0].double())
        weights = weight.flatten().expand(len(true)).cpu().numpy()
        squares = weights if weights_count else weights**2
        parts.append(_grouped(labels.cpu().numpy(), weights, squares, reader.size))
    triples, sums, squares = (np.concatenate(field, -1) for field in zip(*parts, strict=True))
    triples, sums, squares = _grouped(triples, sums, squares, reader.size)
    cells = counts.Cells(triples[0], triples[1:], sums, squares, reader.size)
    ((a, b),) = counts.draw_values([definition], cells, seed)
    return _Noise(float(np.nanmean(a - b)), float(np.nanstd(a - b)))


def _grouped(
    labels: np.ndarray, weight: np.ndarray, squares: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the samples that agree in every row of `labels`, and drop those without weight."""
    cell = labels[0]
    for predicted in labels[1:]:  # renumbering after each model keeps the keys small
        _, first, cell = np.unique(cell * classes + predicted, True, True)
    weight, squares = np.bincount(cell, weight), np.bincount(cell, squares)
    return labels[:, first[weight > 0]], weight[weight > 0], squares[weight > 0]
