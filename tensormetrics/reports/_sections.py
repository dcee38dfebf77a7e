"""The parts that multiclass and multilabel reports have in common."""

import math
from typing import Any

import numpy as np

from tensormetrics._definitions import FRACTIONS
from tensormetrics._formulas.classes import Tally, averaged
from tensormetrics._uncertainty.estimates import share_interval

UNDEFINED = "Undefined for this data."
NO_SQUARES = "No interval: these are sampling weights, and the state keeps only their sums."


def fate(filling: float) -> str:
    return "left out" if math.isnan(filling) else f"counted as {filling:g}"


def class_rows(
    names: list[str],
    support: np.ndarray,
    tally: Tally | None,
    squares: Tally | None,
    zero_division: float,
    ci: float | None,
    more: dict[str, np.ndarray],
) -> list[dict[str, Any]]:
    columns = {"support": support}
    for key, fraction in FRACTIONS.items() if tally is not None else ():
        columns[key] = averaged(tally, fraction, None, zero_division, None)  # type: ignore[arg-type]
        if ci is not None and tally is not None and squares is not None:
            columns[f"{key}_low"], columns[f"{key}_high"] = _interval(key, tally, squares, ci)
    lists = {"name": names} | {key: column.tolist() for key, column in (columns | more).items()}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _interval(key: str, tally: Tally, squares: Tally, ci: float) -> tuple[Any, Any]:
    errors, error_squares = (
        sums.misses * (key != "precision") + sums.false_alarms * (key != "recall")
        for sums in (tally, squares)
    )
    low, high = share_interval(tally.hits, errors, squares.hits, error_squares, ci)
    # F1 is a rising function of the share of hits among hits and errors.
    return (2 * low / (1 + low), 2 * high / (1 + high)) if key == "f1" else (low, high)
