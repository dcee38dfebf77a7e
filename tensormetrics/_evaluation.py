"""Apply a formula to a statistic."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensormetrics._formulas.arrays import Array
from tensormetrics._inputs import faults
from tensormetrics._inputs.batch import Batch
from tensormetrics._statistics.base import State, Statistic

_NAMED_CLASSES = 20


class AbsentClassWarning(UserWarning):
    """A metric has left out classes that have no true sample."""


class Definition(NamedTuple):
    statistic: Statistic
    formula: Callable[[Any], Array]
    omits_absent: bool = False
    is_score: bool = True  # from -1 to 1, a range that rounding must not leave

    def value(self, summary: Any) -> Tensor:
        value = self.formula(summary)
        if isinstance(value, Tensor):
            value = value.clamp(-1.0, 1.0) if self.is_score else value
        elif value.ndim == 0:
            value = torch.from_numpy(np.array(min(max(float(value), -1.0), 1.0)))
        else:
            value = torch.from_numpy(value.clip(-1.0, 1.0, out=value) if self.is_score else value)
        device = self.statistic.reader.device
        return value if value.device == device else value.to(device)

    def absent_classes(self, summary: Any) -> list[int]:
        """Return the classes that the value leaves out, unless there is no sample at all."""
        if not self.omits_absent or self.statistic.reader.device.type == "meta":
            return []
        absent = summary.support == 0
        absent = absent.cpu().numpy() if isinstance(absent, Tensor) else absent
        found = absent.nonzero()[0].tolist()
        ignored = self.statistic.reader.ignored_class
        return [] if len(found) == len(absent) else [c for c in found if c != ignored]


def quiet_arithmetic() -> AbstractContextManager[Any]:
    """Formulas meet 0/0 and log(0) by design, and NumPy would warn where torch does not."""
    return nullcontext() if torch.compiler.is_compiling() else np.errstate(all="ignore")


def batch_values(definitions: Sequence[Definition], state: State) -> list[Tensor]:
    """Evaluate metrics that share a statistic, without a host sync: a bad batch gives NaN."""
    with quiet_arithmetic():
        summary = definitions[0].statistic.summarise(state)
        values = [definition.value(summary) for definition in definitions]
    if faults.raises_at_once(state[0]):
        return values
    is_bad = state[0][-faults.FAULT_KINDS :].any()
    return [value.masked_fill(is_bad, math.nan) for value in values]


def evaluate_once(name: str, definition: Definition, batch: Batch | None) -> Tensor:
    """Return the value of one batch, raising at once for a bad one on any device."""
    statistic = definition.statistic
    state = statistic.empty()
    if batch is not None:
        statistic.add(state, batch, keep=False)
        sums = state[0]
        if not (faults.raises_at_once(sums) or sums.is_meta) and sums[-faults.FAULT_KINDS :].any():
            faults.raise_for_batch(batch)
    with quiet_arithmetic():
        summary = statistic.summarise(state)
        value = definition.value(summary)
    if absent := definition.absent_classes(summary):
        warn_absent(name, absent, stacklevel=3)
    return value


def warn_absent(name: str, absent: list[int], stacklevel: int) -> None:
    listed = ", ".join(map(str, absent[:_NAMED_CLASSES]))
    if len(absent) > _NAMED_CLASSES:
        listed += f" and {len(absent) - _NAMED_CLASSES:,} more"
    warnings.warn(
        f"{name} leaves out the classes that have no true sample: {listed}. Evaluate on data that "
        "holds every class, or filter `tensormetrics.AbsentClassWarning` if this is expected.",
        AbsentClassWarning,
        stacklevel=stacklevel + 1,
    )
