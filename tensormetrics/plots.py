"""Plots with matplotlib. Each function draws on `ax`, or on a new figure, and returns both."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

from tensormetrics._inputs.arrays import ArrayLike, as_numpy
from tensormetrics._inputs.options import check_class_names
from tensormetrics.reports import Estimate, Report
from tensormetrics.reports._markup import printable

__all__ = ["confusion_matrix", "intervals", "pair_heatmap"]

_MOST_TICKS = 30
_MOST_ANNOTATED = 12
_LONGEST_NAME = 24
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def confusion_matrix(
    matrix: ArrayLike, class_names: Sequence[Any] | None = None, ax: Any = None
) -> tuple[Any, Any]:
    """Colour each cell by its share of the true class, so that rare classes show too."""
    table = _as_table(matrix)
    shares = table / np.where(table.any(1), table.sum(1), np.nan)[:, None]
    ax = _heatmap(shares, class_names, "share of the true class", "Blues", (0, 1), ax)
    _annotate(ax, table, "{:.2f}" if (table % 1).any() else "{:.0f}")
    ax.set(title="Confusion matrix", xlabel="predicted class", ylabel="true class")
    return ax.figure, ax


def pair_heatmap(
    table: ArrayLike, class_names: Sequence[Any] | None = None, title: str = "", ax: Any = None
) -> tuple[Any, Any]:
    """Show a table from MAUC or MMCC with `average=None`. The hardest pairs are darkest."""
    values = _as_table(table)
    lowest = np.nanmin(values, initial=0.99)
    ax = _heatmap(values, class_names, "value of the pair", "magma", (lowest, 1), ax)
    _annotate(ax, values, "{:.3f}" if lowest > 0.9 else "{:.2f}")
    ax.set_title(title, **_AS_TEXT)
    return ax.figure, ax


def intervals(report: Mapping[str, Estimate], ax: Any = None) -> tuple[Any, Any]:
    """Show each metric of a report with its interval."""
    ax = ax or plt.figure(figsize=_intervals_size(report), layout="constrained").subplots()
    rows, estimates = range(len(report)), list(report.values())
    ax.hlines(rows, [e.low for e in estimates], [e.high for e in estimates], linewidth=2)
    ax.plot([e.value for e in estimates], rows, "o")
    ax.set_yticks(rows, [f"{key}  {e.value:.3f}" for key, e in report.items()], **_AS_TEXT)
    ax.set_ylim(max(len(report), 1) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.3)
    ci = getattr(report, "ci", None)
    ax.set_xlabel("value" if ci is None else f"value and {100 * ci:g}% interval")
    return ax.figure, ax


def report_figures(report: Report) -> dict[str, Figure]:
    """Make the figures without pyplot, which would keep each one alive."""

    def axes(size: tuple[float, float]) -> Any:
        return Figure(size, layout="constrained").subplots()

    names, figures = report.class_names, {}
    figures["intervals"], _ = intervals(report, axes(_intervals_size(report)))
    for key, table in report.matrices.items():
        ax, title = axes(_heatmap_size(names)), f"{key.removeprefix('pair_').upper()} by pair"
        is_matrix = key == "confusion_matrix"
        drawn = (
            confusion_matrix(table, names, ax)
            if is_matrix
            else pair_heatmap(table, names, title, ax)
        )
        figures[key] = drawn[0]
    return figures


def _as_table(values: Any) -> np.ndarray:
    values = values.detach().cpu().double() if isinstance(values, Tensor) else values
    table = as_numpy(values, "table").astype(float)
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        raise ValueError(f"The table must have shape (C, C), got {table.shape}.")
    return table


def _heatmap(
    table: np.ndarray, class_names: Any, unit: str, colours: str, span: Any, ax: Any
) -> Any:
    names = check_class_names(class_names, len(table))
    ax = ax or plt.figure(figsize=_heatmap_size(names), layout="constrained").subplots()
    palette = plt.get_cmap(colours).with_extremes(bad="0.85")
    image = ax.imshow(table, palette, vmin=span[0], vmax=span[1])
    ax.figure.colorbar(image, ax.inset_axes([1.03, 0, 0.04, 1]), label=unit)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_TICKS))
    labels = [_shortened(names[tick]) for tick in ticks]
    style = _AS_TEXT | {"fontsize": 10 if len(ticks) <= _MOST_ANNOTATED else 8}
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, **style, **slant if max(map(len, labels)) > 2 else {})
    ax.set_yticks(ticks, labels, **style)
    return ax


def _annotate(ax: Any, table: np.ndarray, form: str) -> None:
    if len(table) > _MOST_ANNOTATED:
        return
    image = ax.images[-1]
    is_dark = image.to_rgba(image.get_array())[..., :3] @ [0.3, 0.6, 0.1] < 0.5
    texts = {cell: form.format(value) for cell, value in np.ndenumerate(table) if value == value}
    size = min(10, 360 / len(table) / max(map(len, texts.values()), default=1))
    for (row, column), text in texts.items():
        colour = "white" if is_dark[row, column] else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)


def _shortened(name: str) -> str:
    """Cut out the middle, since long names often differ only at their ends."""
    name, half = printable(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _heatmap_size(names: list[str]) -> tuple[float, float]:
    side = min(3 + 0.17 * len(names), 6.5) + 0.07 * min(max(map(len, names)), _LONGEST_NAME)
    return side + 1.9, side + 0.3


def _intervals_size(report: Mapping[str, Estimate]) -> tuple[float, float]:
    return 6, 1 + 0.3 * len(report)
