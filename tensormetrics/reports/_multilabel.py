"""Assemble a multilabel report from summaries, wherever they come from."""

import math
from typing import Any, NamedTuple

from tensormetrics._evaluation import Definition
from tensormetrics._formulas.classes import Tally
from tensormetrics._kernels.layout import Overlaps
from tensormetrics._uncertainty import means
from tensormetrics._uncertainty.estimates import Estimate
from tensormetrics.reports._report import Report, count
from tensormetrics.reports._sections import NO_SQUARES, UNDEFINED, class_rows, fate


class Evidence(NamedTuple):
    """What is known of the data, in NumPy. `moments` is None if weights rule out an interval."""

    sums: Overlaps
    moments: means.Moments | None
    labels: Tally | None
    label_squares: Tally | None


def assemble(
    definitions: dict[str, Definition],
    evidence: Evidence,
    names: list[str],
    zero_division: Any,
    ci: float | None,
) -> Report:
    sums, moments, labels, label_squares = evidence
    estimates = {}
    for key, definition in definitions.items():
        value = float(definition.value(sums))
        if math.isnan(value) or ci is None:
            estimates[key] = Estimate(value, note=UNDEFINED if math.isnan(value) else None)
        elif moments is None:
            estimates[key] = Estimate(value, note=NO_SQUARES)
        else:
            fraction = definition.formula.fraction  # type: ignore[attr-defined]
            estimates[key] = means.estimate(fraction, sums, moments, ci)
    samples = sums.both + sums.only_true + sums.only_predicted + sums.neither
    report = Report(estimates, ci, float(samples), names)

    both_empty, one_empty = (1, 0) if zero_division == "agree" else (zero_division,) * 2
    cases = [
        ("both_empty", sums.neither, "no true and no predicted label", "every ratio", both_empty),
        ("no_prediction", sums.only_true, "only true labels", "precision", one_empty),
        ("no_true_label", sums.only_predicted, "only predicted labels", "recall", one_empty),
    ]
    for key, weight, case, ratio, filling in cases:
        report.undefined[f"samples_{key}"] = float(weight)
        if weight:
            found = f"Samples with {case}: {count(weight)}."
            report.notes.append(f"{found} For them {ratio} is 0/0, and {fate(filling)}.")
    if labels is not None:
        report.classes = class_rows(names, labels.support, labels, label_squares, one_empty, ci, {})
        for key, totals, case, ratio in [
            ("labels_never_true", labels.support, "true", "recall"),
            ("labels_never_predicted", labels.hits + labels.false_alarms, "predicted", "precision"),
        ]:
            found_labels = report.undefined[key] = int((totals == 0).sum())
            if found_labels:
                found = f"Labels never {case}: {found_labels:,}."
                report.notes.append(f"{found} Their {ratio} is 0/0, and {fate(one_empty)}.")
    if not any(report.undefined.values()):
        report.notes.append("Nothing was undefined.")
    return report
