"""Reports on a whole set of predictions."""

from collections.abc import Sequence
from typing import Any

from tensormetrics import _definitions, _selection
from tensormetrics._evaluation import Definition, quiet_arithmetic
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.options import (
    MAX_STATE_BYTES,
    Average,
    InputFormat,
    SetZeroDivision,
    Threshold,
    check_class_names,
)
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader, Reader, ScoreReader
from tensormetrics._inputs.sizes import infer_size
from tensormetrics._inputs.sources import Source
from tensormetrics._statistics.counts import ClassCounts, LabelCounts, PairCounts, SetOverlaps
from tensormetrics._statistics.ranking import rank
from tensormetrics._statistics.scores import Scores
from tensormetrics._uncertainty.means import Moments
from tensormetrics.reports import _arguments, _multiclass, _multilabel
from tensormetrics.reports._arguments import WeightKind, to_numpy
from tensormetrics.reports._report import Report


def multiclass_report(
    preds: ArrayLike,
    target: ArrayLike,
    num_classes: int | None = None,
    *,
    class_names: Sequence[Any] | None = None,
    metrics: Sequence[str] | None = None,
    ci: float | None = 0.95,
    seed: int = 0,
    average: Average = "auto",
    zero_division: float = 0,
    correction: float = 0.0,
    bins: int | None = None,
    input_format: InputFormat = "probs",
    threshold: float | None = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    weight_kind: WeightKind = "auto",
    progress: bool = False,
) -> Report:
    """Return the multiclass metrics with intervals, a table by class, and the hardest pairs.

    Labels may be text from `class_names`. Given predicted labels, the AUCs are left out.

    >>> report = multiclass_report(["a", "b", "b"], ["a", "b", "a"], class_names=["a", "b"])
    >>> report["gmean"].low < report["gmean"].value < report["gmean"].high
    True
    """
    options = _selection.options_among(locals())
    _arguments.check_level(ci, seed)
    _arguments.check_scalar(average)
    keys = _selection.check_keys(metrics, _selection.MULTICLASS, ["ovr_auc"])
    preds = _arguments.encode(_arguments.in_order_of(class_names, preds), "preds", class_names)
    source = Source(preds, _arguments.encode_target(target, class_names), sample_weight, progress)
    kind = ScoreReader if set(keys) <= set(_selection.AUCS) else MulticlassReader
    names = _names(kind, source, num_classes, class_names, ignore_index)

    if not _holds_scores(source, len(names), input_format):
        if metrics is not None and set(keys) & set(_selection.AUCS):
            raise ValueError("An AUC needs scores, but `preds` holds predicted labels.")
        keys = [key for key in keys if key not in _selection.AUCS]
    definitions = _define(keys, len(names), source, options)
    reader = MulticlassReader(len(names), input_format, ignore_index, threshold, source.device)
    with quiet_arithmetic():
        evidence = _multiclass_evidence(definitions, source, reader, weight_kind)
        report = _multiclass.assemble(definitions, evidence, names, zero_division, ci, seed)
    return _with_weight_note(report, source, bool(evidence.weights_count))


def multilabel_report(
    preds: ArrayLike,
    target: ArrayLike,
    num_labels: int | None = None,
    *,
    class_names: Sequence[Any] | None = None,
    metrics: Sequence[str] | None = None,
    ci: float | None = 0.95,
    seed: int = 0,
    zero_division: SetZeroDivision = "agree",
    input_format: InputFormat = "probs",
    threshold: Threshold = None,
    ignore_index: int | None = None,
    sample_weight: ArrayLike | None = None,
    weight_kind: WeightKind = "auto",
    progress: bool = False,
) -> Report:
    """Return the sample-based metrics with intervals, and a table by label.

    These intervals have a closed form, so `seed` does not change them.
    """
    options = _selection.options_among(locals())
    _arguments.check_level(ci, seed)
    preds, target = (_arguments.in_order_of(class_names, table) for table in (preds, target))
    source = Source(preds, target, sample_weight, progress)
    names = _names(MultilabelReader, source, num_labels, class_names, ignore_index)
    keys = _selection.check_keys(metrics, _selection.MULTILABEL)
    definitions = _define(keys, len(names), source, options)

    reader = MultilabelReader(len(names), input_format, ignore_index, threshold, source.device)
    overlaps, by_label = SetOverlaps(reader), LabelCounts(reader)
    state, labels = overlaps.take(source), to_numpy(by_label.summarise_source(source))
    squared, label_squares = state, labels
    weights_count = _arguments.weights_count_rows(source, reader, weight_kind)
    if not weights_count:
        again = _arguments.with_squared_weights(source)
        squared, label_squares = overlaps.take(again), to_numpy(by_label.summarise_source(again))
    moments = Moments(to_numpy(overlaps.summarise(squared)), to_numpy(overlaps.squares(squared)))
    sums = to_numpy(overlaps.summarise(state))
    with quiet_arithmetic():
        evidence = _multilabel.Evidence(sums, moments, labels, label_squares)
        report = _multilabel.assemble(definitions, evidence, names, zero_division, ci)
    return _with_weight_note(report, source, weights_count)


def _names(
    kind: type[Reader], source: Source, size: int | None, names: Any, ignore_index: int | None
) -> list[str]:
    has_columns = kind is MultilabelReader or source.preds.ndim > source.target.ndim
    if size is None:
        is_shown = names is None or has_columns
        size = infer_size(kind, source, ignore_index) if is_shown else len(names)
    return check_class_names(names, kind(size, "probs", None).size)


def _define(
    keys: list[str], size: int, source: Source, options: dict[str, Any]
) -> dict[str, Definition]:
    return {
        key: _definitions.by_key(key, size, source.device, **_selection.options_for(key, options))
        for key in keys
    }


def _holds_scores(source: Source, classes: int, input_format: InputFormat) -> bool:
    """Whether `preds` has a class axis, or is the score of class 1 of two."""
    if source.preds.ndim > source.target.ndim and source.preds.shape[1:2] != (1,):
        return True
    preds, target = next(source.blocks(), (None, None))
    if preds is None or target is None or preds.numel() != target.numel():
        return preds is not None
    return classes == 2 and (preds.is_floating_point() or input_format == "raw")


def _multiclass_evidence(
    definitions: dict[str, Definition], source: Source, reader: MulticlassReader, kind: WeightKind
) -> _multiclass.Evidence:
    counts = squares = rows = None
    any_reader = next(iter(definitions.values())).statistic.reader
    weights_count = _arguments.weights_count_rows(source, any_reader, kind)
    if definitions.keys() - set(_selection.AUCS):
        fits = 8 * reader.size**2 <= MAX_STATE_BYTES
        statistic = PairCounts(reader) if fits else ClassCounts(reader)
        counts = squares = to_numpy(statistic.summarise_source(source))
        if not weights_count:
            squares = to_numpy(statistic.summarise_source(_arguments.with_squared_weights(source)))
    rankings: dict[str, Any] = {}
    for key in (key for key in _selection.AUCS if key in definitions):
        ranked = definitions[key].statistic
        if not isinstance(ranked, Scores):
            rankings[key] = to_numpy(ranked.summarise_source(source))
        else:
            rows = rows or ranked.rows_of(source)
            rankings[key] = rankings.get("mauc") or to_numpy(rank(rows, ranked.pooled))
    return _multiclass.Evidence(counts, squares, rankings, rows, weights_count)


def _with_weight_note(report: Report, source: Source, weights_count: bool) -> Report:
    if source.weight is not None and report.ci is not None:
        kind = "counts of repeated rows" if weights_count else "sampling weights, of any scale"
        report.notes.append(f"The intervals read the weights as {kind}.")
    return report
