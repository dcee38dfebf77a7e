"""Refuse a bad batch, or count it where its values cannot be looked at."""

import torch
from torch import Tensor

from tensormetrics._inputs import faults
from tensormetrics._inputs.batch import LABELS, Batch


def screen(state: Tensor, batch: Batch, kept: Tensor | None) -> bool:
    preds, target = batch.preds.detach(), batch.target
    if kept is None:
        preds, target = _deciding(preds, batch.rule.form == LABELS), _deciding(target, True)
    checks = faults.check_values(batch._replace(preds=preds, target=target), kept)
    if faults.raises_at_once(state):
        return not any(check.bad.any() for check in checks)
    for check in checks:
        state[check.kind - faults.FAULT_KINDS].add_(check.bad.any())
    return True


def _deciding(values: Tensor, are_labels: bool) -> Tensor:
    """Stand in for a table by its extremes, which take one read and no temporary of its size."""
    if values.ndim < 2 or values.shape[-1] == 1 or (are_labels and values.is_floating_point()):
        return values
    return torch.stack(faults.comparable(values).aminmax())
