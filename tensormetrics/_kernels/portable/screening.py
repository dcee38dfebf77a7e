"""Refuse a bad batch, or count it where its values cannot be looked at."""

from torch import Tensor

from tensormetrics._inputs import faults
from tensormetrics._inputs.batch import Batch


def screen(state: Tensor, batch: Batch, kept: Tensor | None) -> bool:
    checks = faults.check_values(batch, kept)
    if faults.raises_at_once(state):
        return not any(check.bad.any() for check in checks)
    for check in checks:
        state[check.kind - faults.FAULT_KINDS].add_(check.bad.any())
    return True
