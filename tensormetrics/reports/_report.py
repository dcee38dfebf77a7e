"""The report, and the forms that it can take."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensormetrics._inputs.options import check_choice, check_integer
from tensormetrics._uncertainty.estimates import Estimate
from tensormetrics.reports import _markup
from tensormetrics.reports._markup import Table

_PRINTED_CLASSES = 50
_RESULT_FIELDS = ("value", "low", "high", "standard_error")


@dataclasses.dataclass(repr=False, eq=False)
class Report(Mapping[str, Estimate]):
    """Each metric's `Estimate` by key, with the tables that explain them."""

    metrics: dict[str, Estimate]
    ci: float | None
    samples: float
    class_names: list[str]
    classes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    hardest_pairs: dict[str, list[dict[str, Any]]] = dataclasses.field(default_factory=dict)
    undefined: dict[str, float] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    matrices: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __getitem__(self, key: str) -> Estimate:
        return self.metrics[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __repr__(self) -> str:
        return self._render("text", 3, _PRINTED_CLASSES)

    def _repr_html_(self) -> str:
        return self._render("html", 3, _PRINTED_CLASSES)

    def to_markdown(self, digits: int = 3) -> str:
        return self._render("markdown", digits)

    def to_latex(self, digits: int = 3) -> str:
        """Return `tabular` environments that need no package."""
        return self._render("latex", digits)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but `matrices`, as plain lists, dicts, strings and numbers."""
        return dataclasses.asdict(dataclasses.replace(self, matrices={}), dict_factory=_no_matrices)

    def to_pandas(self, table: str = "metrics") -> Any:
        """Return the "metrics", the "classes" or the hardest "pairs" as a data frame."""
        import pandas as pd

        if check_choice(table, "table", ("metrics", "classes", "pairs")) == "classes":
            return pd.DataFrame(self.classes or {"name": []}).set_index("name")
        if table == "pairs":
            found = self.hardest_pairs.items()
            return pd.DataFrame([{"metric": key, **pair} for key, pairs in found for pair in pairs])
        rows = [dataclasses.astuple(estimate)[:4] for estimate in self.values()]
        return pd.DataFrame(rows, pd.Index(list(self), name="metric"), list(_RESULT_FIELDS))

    def plot(self, ax: Any = None) -> tuple[Any, Any]:
        """Plot each metric with its interval, and return the figure and the axes."""
        from tensormetrics import plots

        return plots.intervals(self, ax=ax)

    def figures(self) -> dict[str, Any]:
        """Return a matplotlib figure of the intervals, and one for each of `matrices`."""
        from tensormetrics import plots

        return plots.report_figures(self)

    def _render(self, form: str, digits: int, most_classes: int | None = None) -> str:
        check_integer(digits, "digits", 0, 17)

        def number(value: float) -> str:
            return "n/a" if math.isnan(value) else f"{value:.{digits}f}"

        def span(low: float, high: float) -> str:
            return "" if math.isnan(low) else f"({number(low)}, {number(high)})"

        header = ["metric", "value"]
        header += [] if self.ci is None else [f"{100 * self.ci:g}% interval", "standard error"]
        rows = [
            [key, number(e.value), span(e.low, e.high), number(e.standard_error)][: len(header)]
            for key, e in self.items()
        ]
        tables = [Table(header, rows)]
        if self.classes:
            keys = [key for key in ("precision", "recall", "f1", "auc") if key in self.classes[0]]
            rows = [
                [row["name"], count(row["support"])]
                + [f"{number(row[key])} {span(*_ends(row, key))}".rstrip() for key in keys]
                for row in self.classes[:most_classes]
            ]
            tables.append(Table(["name", "support", *keys], rows))
        for key, pairs in self.hardest_pairs.items():
            rows = [[pair["first"], pair["second"], number(pair["value"])] for pair in pairs]
            tables += [Table(["hardest pair", "", key.upper()], rows, text_columns=2)] * bool(rows)

        notes = [f"{count(self.samples)} samples.", *self.notes]
        notes += [f"{key}: {estimate.note}" for key, estimate in self.items() if estimate.note]
        if most_classes is not None and len(self.classes) > most_classes:
            notes.append(f"{most_classes} of {len(self.classes):,} rows show; exports hold all.")
        return _markup.render(form, tables, notes)


def count(weight: float) -> str:
    return f"{weight:,.0f}" if weight % 1 == 0 or weight > 1e4 else f"{weight:,.4g}"


def _ends(row: dict[str, Any], key: str) -> tuple[float, float]:
    return row.get(f"{key}_low", math.nan), row.get(f"{key}_high", math.nan)


def _no_matrices(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if name != "matrices"}
