"""Apply formulas to a statistic."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensormetrics._formulas.arrays import Array
from tensormetrics._formulas.pairs import Ranking
from tensormetrics._inputs import faults
from tensormetrics._statistics.base import Statistic

_NAMED_CLASSES = 20
_COARSE_BOUND = 0.01
_ROUNDING = 1e-12


class AbsentClassWarning(UserWarning):
    """A metric has left out classes that have no true sample."""


class CoarseBinsWarning(UserWarning):
    """A binned AUC may be more than 0.01 from the exact one."""


class Definition(NamedTuple):
    statistic: Statistic
    formula: Callable[[Any], Array]
    omits_absent: bool = False
    is_score: bool = True  # from -1 to 1, a range that rounding must not leave
    entry: int | None = None  # picks one class from the formula's vector

    @property
    def has_one_value(self) -> bool:
        is_averaged = getattr(self.formula, "keywords", {}).get("average", "") is not None
        return self.is_score and (is_averaged or self.entry is not None)

    def value(self, summary: Any) -> Tensor:
        value = self.formula(summary)
        if isinstance(value, float):  # NumPy's single numbers are floats
            value = torch.from_numpy(np.array(1.0 if value > 1 else -1.0 if value < -1 else value))
        elif isinstance(value, Tensor):
            value = value.clamp(-1.0, 1.0) if self.is_score else value
        else:
            value = torch.from_numpy(value.clip(-1.0, 1.0, out=value) if self.is_score else value)
        device = self.statistic.reader.device
        return value if value.device == device else value.to(device)

    def error_bound(self, ranking: Ranking) -> Tensor:
        """An AUC is a mean of win chances, so the same mean of their bounds is its bound."""
        if ranking.slack is None:
            return self.value(ranking) * 0.0
        return self.value(ranking._replace(chances=ranking.slack)) + _ROUNDING

    def absent_classes(self, summary: Any) -> list[int]:
        """Return the classes that have no true sample, unless there is no sample at all."""
        absent = summary.support == 0
        absent = absent.cpu().numpy() if isinstance(absent, Tensor) else absent
        found = absent.nonzero()[0].tolist()
        ignored = self.statistic.reader.ignored_class
        return [] if len(found) == len(absent) else [c for c in found if c != ignored]

    def warn(self, name: str, summary: Any, already: set[str], stacklevel: int) -> None:
        """Say what the value leaves out or blurs, unless that is in `already`."""
        if self.statistic.reader.device.type == "meta":
            return
        if (absent := self.absent_classes(summary)) and (listed := shorten(absent)) not in already:
            already.add(listed)
            warnings.warn(
                f"{name} leaves out the classes that have no true sample: {listed}. Evaluate on "
                "data that holds every class, or filter `tensormetrics.AbsentClassWarning` if "
                "this is expected.",
                AbsentClassWarning,
                stacklevel=stacklevel + 1,
            )
        if isinstance(summary, Ranking) and summary.slack is not None:
            bound = self.error_bound(summary).nan_to_num().max().item()
            if bound > _COARSE_BOUND:
                warnings.warn(
                    f"{name} may be {bound:.3f} from the exact value, because many scores share a "
                    "bin. Pass more `bins`, or `bins=None` for the exact value.",
                    CoarseBinsWarning,
                    stacklevel=stacklevel + 1,
                )


def quiet_arithmetic() -> AbstractContextManager[Any]:
    """Formulas meet 0/0 and log(0) by design, and NumPy would warn where torch does not."""
    return nullcontext() if torch.compiler.is_compiling() else np.errstate(all="ignore")


def values_of(definitions: Sequence[Definition], summary: Any) -> list[Tensor]:
    """Evaluate metrics that share a summary. A run of entries of one vector computes it once."""
    values, formula = [], None
    entries: Sequence[Tensor] = ()
    for definition in definitions:
        if definition.entry is None:
            values.append(definition.value(summary))
            continue
        if definition.formula is not formula:
            formula, entries = definition.formula, definition.value(summary).unbind()
        values.append(entries[definition.entry])
    return values


def batch_values(definitions: Sequence[Definition], summary: Any, sums: Tensor) -> list[Tensor]:
    """Evaluate without a host sync. If `sums` has counted a bad batch, the values are NaN."""
    values = values_of(definitions, summary)
    if faults.raises_at_once(sums):
        return values
    is_bad = sums[-faults.FAULT_KINDS :].any()
    return [value.masked_fill(is_bad, math.nan) for value in values]


def untraced(function: Callable[..., Any], *args: Any) -> Any:
    # Not a decorator, which would import the compiler along with this package.
    return torch.compiler.disable(function)(*args)


def shorten(items: Sequence[Any]) -> str:
    listed = ", ".join(map(str, items[:_NAMED_CLASSES]))
    more = len(items) - _NAMED_CLASSES
    return f"{listed} and {more:,} more" if more > 0 else listed
