"""Reports on what a suite has accumulated."""

from typing import Any

from tensormetrics._evaluation import quiet_arithmetic
from tensormetrics._inputs.options import check_class_names
from tensormetrics._inputs.readers import MultilabelReader
from tensormetrics._metric import StatisticMetric, conclude
from tensormetrics._selection import AUCS
from tensormetrics._statistics.base import State
from tensormetrics._statistics.counts import Counts, SetOverlaps
from tensormetrics._statistics.ranking import rank
from tensormetrics._statistics.scores import Scores
from tensormetrics._uncertainty.means import Moments
from tensormetrics.reports import _multiclass, _multilabel
from tensormetrics.reports._arguments import WeightKind, check_level, stated_to_count, to_numpy
from tensormetrics.reports._report import Report


def report_on(
    members: dict[str, StatisticMetric],
    names: list[str] | None,
    zero_division: Any,
    ci: float | None,
    seed: int,
    weight_kind: WeightKind,
) -> Report:
    check_level(ci, seed)
    weights_count = stated_to_count(weight_kind)
    by_kind = {member._statistic.kind: member for member in members.values()}
    reader = next(iter(members.values()))._statistic.reader
    names = check_class_names(names, reader.size)
    whole = {key: m._definition for key, m in members.items() if m._definition.entry is None}
    definitions = {key: found for key, found in whole.items() if found.has_one_value}
    with quiet_arithmetic():
        if isinstance(reader, MultilabelReader):
            sets = _multilabel_evidence(by_kind, weights_count)
            return _multilabel.assemble(definitions, sets, names, zero_division, ci)
        counter = by_kind.get("pair_counts") or by_kind.get("class_counts")
        aucs = {key: members[key] for key in AUCS if key in members}
        evidence = _multiclass_evidence(counter, aucs, weights_count)
        report = _multiclass.assemble(definitions, evidence, names, zero_division, ci, seed)
    if unaveraged := [key for key, d in whole.items() if d.is_score and key not in definitions]:
        report.notes.append(f"No single value under `average=None`: {', '.join(unaveraged)}.")
    return report


def _multiclass_evidence(
    counter: StatisticMetric | None, aucs: dict[str, StatisticMetric], weights_count: bool | None
) -> _multiclass.Evidence:
    _, counts, squares = _counted(counter, weights_count)
    rankings: dict[str, Any] = {}
    rows = None
    for key, metric in aucs.items():
        statistic = metric._statistic
        if isinstance(statistic, Scores):
            rows = rows or statistic.rows_in(metric._store.state, metric._peers(metric._to_sync))
            rankings[key] = rankings.get("mauc") or to_numpy(rank(rows, statistic.pooled))
        else:
            rankings[key] = to_numpy(conclude(metric))
    return _multiclass.Evidence(counts, squares, rankings, rows, weights_count)


def _multilabel_evidence(
    by_kind: dict[str, StatisticMetric], weights_count: bool | None
) -> _multilabel.Evidence:
    statistic = by_kind["set_overlaps"]._statistic
    assert isinstance(statistic, SetOverlaps)
    state, sums, squares = _counted(by_kind["set_overlaps"], weights_count)
    moments = squares and Moments(sums, to_numpy(statistic.squares(state)))
    _, labels, label_squares = _counted(by_kind.get("label_counts"), weights_count)
    return _multilabel.Evidence(sums, moments, labels, label_squares)


def _counted(metric: StatisticMetric | None, weights_count: bool | None) -> tuple[State, Any, Any]:
    """Return all ranks' state, its summary, and that as `squares` if the weights count rows."""
    if metric is None:
        return (), None, None
    statistic, peers = metric._statistic, metric._peers(metric._to_sync)
    assert isinstance(statistic, Counts)
    state = metric._store.state if peers is None else statistic.gather(metric._store.state, peers)
    summary = to_numpy(statistic.conclude(state, None))
    if weights_count is None:
        weights_count = statistic.has_whole_weights(state)
    return state, summary, summary if weights_count else None
