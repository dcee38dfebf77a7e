"""Assemble a multiclass report from summaries, wherever they come from."""

import math
from typing import Any, NamedTuple

import numpy as np

from tensormetrics._evaluation import Definition, shorten
from tensormetrics._formulas import pairs
from tensormetrics._formulas.classes import Tally
from tensormetrics._formulas.pairs import Confusion, Ranking
from tensormetrics._inputs.options import MAX_STATE_BYTES
from tensormetrics._selection import AUCS
from tensormetrics._statistics.rows import Rows
from tensormetrics._uncertainty import aucs, counts
from tensormetrics._uncertainty.estimates import Estimate
from tensormetrics.reports._report import Report
from tensormetrics.reports._sections import NO_SQUARES, UNDEFINED, class_rows, fate

_HARDEST_PAIRS = 5
_NO_ERROR = 1e-14
_BY_TRUE_CLASS = ("recall", "accuracy", "gmean")  # these do not care where a miss went


class Evidence(NamedTuple):
    """What is known of the data, in NumPy. `squares` is None if weights rule out an interval."""

    counts: Confusion | Tally | None
    squares: Confusion | Tally | None
    rankings: dict[str, Ranking]
    rows: Rows | None
    weights_count: bool | None


def assemble(
    definitions: dict[str, Definition],
    evidence: Evidence,
    names: list[str],
    zero_division: float,
    ci: float | None,
    seed: int,
) -> Report:
    found = {key: d for key, d in definitions.items() if key not in AUCS}
    estimates = _count_estimates(found, evidence, ci, seed)
    for key in evidence.rankings.keys() & definitions.keys():
        estimates[key] = _auc_estimate(definitions[key], evidence.rankings[key], evidence, ci)
    ranking = evidence.rankings.get("mauc") or evidence.rankings.get("ovr_auc")
    support = (evidence.counts or ranking).support  # type: ignore[union-attr]
    report = Report({key: estimates[key] for key in definitions}, ci, float(support.sum()), names)

    reader = next(iter(definitions.values())).statistic.reader if definitions else None
    ignored = None if reader is None else reader.ignored_class
    tally, squares = _tally(evidence.counts), _tally(evidence.squares)
    columns = {} if ranking is None else {"auc": pairs.ovr_auc(ranking, None)}
    report.classes = class_rows(names, support, tally, squares, zero_division, ci, columns)
    if ignored is not None:
        del report.classes[ignored]

    if isinstance(evidence.counts, Confusion):
        report.matrices["confusion_matrix"] = evidence.counts.matrix.copy()
        _add_pair_mcc(report, evidence.counts, zero_division)
    if ranking is not None and ranking.chances.shape[-1] > 1:
        _add_pairs(report, "auc", pairs.mauc(ranking, None))
    _note_undefined_classes(report, support, tally, ignored, zero_division)
    if "mmcc" in definitions:
        report.notes.append("MMCC rises with the number of classes. Read it beside MCC.")
    return report


def _tally(summary: Any) -> Any:
    return summary.tally if isinstance(summary, Confusion) else summary


def _count_estimates(
    definitions: dict[str, Definition], evidence: Evidence, ci: float | None, seed: int
) -> dict[str, Estimate]:
    estimates, tally = {}, _tally(evidence.counts)
    for key, definition in definitions.items():
        value = float(definition.value(evidence.counts if key == "mmcc" else tally))
        note = UNDEFINED if math.isnan(value) else ci and _obstacle(key, evidence)
        estimates[key] = Estimate(value, note=note or None)
    keys = [key for key, estimate in estimates.items() if ci and not estimate.note]
    if ci and keys:
        cells = counts.cells_of(evidence.counts, evidence.squares)  # type: ignore[arg-type]
        drawn = counts.draw_values([definitions[key] for key in keys], cells, seed)
        for key, draws in zip(keys, drawn, strict=True):
            value, least = estimates[key].value, -1.0 if key.endswith("mcc") else 0.0
            low, high, error = counts.interval(draws[0], ci)
            low, high = max(min(low, value), least), min(max(high, value), 1.0)
            estimates[key] = Estimate(value, low, high, error)
            if not error > _NO_ERROR:
                estimates[key] = Estimate(value, note="No interval: too few classes have samples.")
    return estimates


def _obstacle(key: str, evidence: Evidence) -> str | None:
    classes = len(evidence.counts.support)  # type: ignore[union-attr]
    if evidence.squares is None:
        return NO_SQUARES
    if isinstance(evidence.counts, Tally) and classes > 2 and key not in _BY_TRUE_CLASS:
        return 'No interval, which needs the matrix that "mmcc" or "confusion_matrix" keeps.'
    if key == "gmean":
        tally, squares = _tally(evidence.counts), _tally(evidence.squares)
        is_tiny = tally.support**2 < counts.FEW_SAMPLES * squares.support
        if (is_tiny & (tally.hits == 0)).sum() > 1:
            return "No interval: classes of a few samples without a hit leave it wide open."
    if key == "mmcc" and classes > counts.MAX_DRAWN_MATRIX_CLASSES:
        return f"No interval for more than {counts.MAX_DRAWN_MATRIX_CLASSES:,} classes."
    return None


def _auc_estimate(
    definition: Definition, ranking: Ranking, evidence: Evidence, ci: float | None
) -> Estimate:
    value, rows = float(definition.value(ranking)), evidence.rows
    if math.isnan(value):
        return Estimate(value, note=UNDEFINED)
    if rows is None:
        bound = float(definition.error_bound(ranking))
        return Estimate(value, note=f"Binned: within {bound:.1e} of exact, with no interval.")
    if ci is None:
        return Estimate(value)
    if 8 * rows.classes**2 > MAX_STATE_BYTES:
        return Estimate(value, note="No interval, as a table of all pairs would not fit.")
    shares = aucs.pair_shares(definition, ranking.support)
    places, own = aucs.placements(rows, shares)
    return aucs.estimate(
        value, aucs.spread_of(places, own, rows, shares, evidence.weights_count), ci
    )


def _add_pair_mcc(report: Report, confusion: Confusion, zero_division: float) -> None:
    table, present = pairs.mmcc(confusion, None, math.nan), confusion.support > 0
    is_undefined = np.isnan(table) & present & present[:, None] & ~np.eye(len(table), dtype=bool)
    filling = math.nan if math.isnan(zero_division) else 0.0
    table[is_undefined] = filling
    _add_pairs(report, "mcc", table)
    found = report.undefined["pairs_without_mcc"] = int(is_undefined.sum()) // 2
    if found:
        report.notes.append(f"Pairs whose MCC is 0/0: {found:,}, each {fate(filling)}.")


def _add_pairs(report: Report, key: str, table: np.ndarray) -> None:
    report.matrices[f"pair_{key}"] = table
    first, second = np.triu(~np.isnan(table), 1).nonzero()
    values, names = table[first, second], report.class_names
    report.hardest_pairs[key] = [
        {"first": names[first[pair]], "second": names[second[pair]], "value": float(values[pair])}
        for pair in values.argsort(kind="stable")[:_HARDEST_PAIRS]
    ]


def _note_undefined_classes(
    report: Report, support: np.ndarray, tally: Tally | None, ignored: Any, zero_division: float
) -> None:
    names = report.class_names
    absent = [names[c] for c in np.flatnonzero(support == 0) if c != ignored]
    present = int((support > 0).sum())
    lost_pairs = math.comb(present + len(absent), 2) - math.comb(present, 2)
    report.undefined |= {"classes_without_samples": len(absent), "pairs_left_out": lost_pairs}
    if absent:
        report.notes.append(
            f"Classes with no true sample: {len(absent):,} ({shorten(absent)}). G-mean, MMCC and "
            f"the AUCs leave out them and their {lost_pairs:,} pairs. Macro averages count such a "
            f"class only if it was predicted; its recall is then {fate(zero_division)}."
        )
    if tally is not None:
        is_unpredicted = (support > 0) & (tally.hits + tally.false_alarms == 0)
        unpredicted = [names[c] for c in np.flatnonzero(is_unpredicted)]
        report.undefined["classes_never_predicted"] = len(unpredicted)
        if unpredicted:
            report.notes.append(
                f"Classes never predicted: {len(unpredicted):,} ({shorten(unpredicted)}). Their "
                f"precision is 0/0, and {fate(zero_division)}."
            )
    if not any(report.undefined.values()):
        report.notes.append("No class or pair was undefined.")
