"""Reports on what a suite has accumulated."""

from typing import Any

from tensormetrics._evaluation import quiet_arithmetic
from tensormetrics._inputs.options import check_class_names
from tensormetrics._inputs.readers import MultilabelReader
from tensormetrics._kernels.layout import FLAG_SUMS
from tensormetrics._metric import StatisticMetric, conclude
from tensormetrics._selection import AUCS
from tensormetrics._statistics.counts import SetOverlaps
from tensormetrics._statistics.ranking import rank
from tensormetrics._statistics.scores import Scores
from tensormetrics._uncertainty.means import Moments
from tensormetrics.reports import _multiclass, _multilabel
from tensormetrics.reports._arguments import check_level, to_numpy
from tensormetrics.reports._report import Report


def report_on(
    members: dict[str, StatisticMetric],
    names: list[str] | None,
    zero_division: Any,
    ci: float | None,
    seed: int,
) -> Report:
    check_level(ci, seed)
    by_kind = {member._statistic.kind: member for member in members.values()}
    reader = next(iter(members.values()))._statistic.reader
    names = check_class_names(names, reader.size)
    definitions = {
        key: member._definition
        for key, member in members.items()
        if member._definition.is_score
        and member._definition.entry is None
        and getattr(member._definition.formula, "keywords", {}).get("average", "") is not None
    }
    with quiet_arithmetic():
        if isinstance(reader, MultilabelReader):
            sets = _multilabel_evidence(by_kind["set_overlaps"], by_kind.get("label_counts"))
            return _multilabel.assemble(definitions, sets, names, zero_division, ci)
        counter = by_kind.get("pair_counts") or by_kind.get("class_counts")
        evidence = _multiclass_evidence(counter, {k: members[k] for k in AUCS if k in members})
        return _multiclass.assemble(definitions, evidence, names, zero_division, ci, seed)


def _multiclass_evidence(
    counter: StatisticMetric | None, aucs: dict[str, StatisticMetric]
) -> _multiclass.Evidence:
    counts = None if counter is None else to_numpy(conclude(counter))
    rankings: dict[str, Any] = {}
    rows = None
    for key, metric in aucs.items():
        statistic = metric._statistic
        if isinstance(statistic, Scores):
            rows = rows or statistic.rows_in(metric._store.state, metric._peers(metric._to_sync))
            rankings[key] = rankings.get("mauc") or to_numpy(rank(rows, statistic.pooled))
        else:
            rankings[key] = to_numpy(conclude(metric))
    return _multiclass.Evidence(counts, _if_whole(counts), rankings, rows, None)


def _multilabel_evidence(
    metric: StatisticMetric, by_label: StatisticMetric | None
) -> _multilabel.Evidence:
    statistic, peers = metric._statistic, metric._peers(metric._to_sync)
    assert isinstance(statistic, SetOverlaps)
    state = metric._store.state if peers is None else statistic.gather(metric._store.state, peers)
    sums = to_numpy(statistic.conclude(state, None))
    moments = _if_whole(sums[:FLAG_SUMS]) and Moments(sums, to_numpy(statistic.squares(state)))
    labels = None if by_label is None else to_numpy(conclude(by_label))
    return _multilabel.Evidence(sums, moments, labels, _if_whole(labels))


def _if_whole(counts: Any) -> Any:
    """Whole sums count rows, and so are their own `squares`."""
    return None if counts is None or any((field % 1).any() for field in counts) else counts
