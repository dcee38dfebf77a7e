"""Which values are bad, and the errors that say so."""

import math
from typing import NamedTuple, NoReturn

import torch
from torch import Tensor

from tensormetrics._inputs.batch import COLUMNS, LABELS, Batch, Rule

# A state counts bad batches by kind, in this order; the order is part of the saved format.
_NOT_A_SCORE, _NOT_A_PROBABILITY, _HUGE_INTEGER, _NOT_A_LABEL, _BAD_TARGET, _BAD_WEIGHT = range(6)
FAULT_KINDS = 6

_REMEDIES = (
    "`preds` must not hold NaN{found}. Look for the source in the model's output.",
    "`preds` must be probabilities in [0, 1] under input_format='probs'{found}. For logits or "
    "other scores, pass input_format='logits' or 'raw'. Labels of two classes must be integers, "
    "and labels of more may need `num_classes`.",
    "`preds` must be within 2**53 of zero when scores are integers{found}. Subtract an offset.",
    "`preds` must be whole labels from 0 to {last}{found}. Check the number of classes; scores "
    "must be floats, with a column for each class or label.",
    "`target` must be whole labels from 0 to {last}{found}. Check the number of classes, or pass "
    "`ignore_index` for a value that marks missing targets.",
    "`sample_weight` must be finite and not negative{found}.",
)


class Check(NamedTuple):
    kind: int
    values: Tensor
    bad: Tensor


def raises_at_once(tensor: Tensor) -> bool:
    """Whether values can be looked at without stalling a device or breaking a traced graph."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def nearest_label(values: Tensor, classes: int) -> Tensor:
    """Return int64 labels that are safe to index with, and equal `values` where those are valid."""
    return values.long().clamp(0, classes - 1)


def kept_targets(batch: Batch) -> Tensor | None:
    """Return where the target is not ignored, or None for everywhere."""
    return None if batch.ignore is None else comparable(batch.target) != batch.ignore


def comparable(values: Tensor) -> Tensor:
    """Return `values` in a dtype for which torch has comparisons and reductions."""
    if values.dtype is torch.bool:
        return values.to(torch.uint8)
    return values.long() if values.dtype in (torch.uint16, torch.uint32) else values


def check_values(batch: Batch, kept: Tensor | None) -> list[Check]:
    """Mark the bad values of each argument, without a host sync."""
    preds, target, weight, rule, classes = batch[:5]
    preds, target = comparable(preds), comparable(target)
    if rule.form == LABELS:
        kind, bad_preds = _NOT_A_LABEL, _not_labels(preds, classes)
    else:
        kind, bad_preds = _score_fault(rule, preds), _outside(preds, rule)
    bad_target = _not_labels(target, classes)
    if kept is not None:
        bad_target &= kept
        bad_preds &= kept.unsqueeze(-1) if rule.form == COLUMNS else kept
    checks = [Check(kind, preds, bad_preds), Check(_BAD_TARGET, target, bad_target)]
    if weight is not None:
        weight = weight.double()
        bad_weight = weight.clamp(0, torch.finfo(torch.float64).max) != weight
        if kept is not None:
            bad_weight &= kept if kept.ndim == weight.ndim else kept.any(-1)
        checks.append(Check(_BAD_WEIGHT, weight, bad_weight))
    return checks


def raise_for_batch(batch: Batch) -> NoReturn:
    """Name the first bad value in a batch that a kernel has refused."""
    for block in batch.split(2**22):
        for kind, values, bad in check_values(block, kept_targets(block)):
            if bad.any():
                first = torch.unravel_index(bad.flatten().byte().argmax(), bad.shape)
                value, sample = values[first].item(), block.start + int(first[0])
                if kind == _NOT_A_PROBABILITY and math.isnan(value):
                    kind = _NOT_A_SCORE
                found = f", but sample {sample} has {value}"
                raise ValueError(_REMEDIES[kind].format(found=found, last=batch.classes - 1))
    raise RuntimeError("The input changed while it was being read.")


def raise_if_counted(sums: Tensor, batch: Batch) -> None:
    """Wait for the device if need be, and raise if `batch` was counted as bad."""
    if not (raises_at_once(sums) or sums.is_meta) and sums[-FAULT_KINDS:].any():
        raise_for_batch(batch)


def raise_for_counts(faults: Tensor, classes: int) -> None:
    """Raise if any bad batch was counted instead of refused."""
    if faults.is_meta:
        return
    for kind, count in enumerate(faults.tolist()):
        if count:
            found = f", but {count:.0f} of the batches since the last `reset()` broke this rule"
            raise ValueError(_REMEDIES[kind].format(found=found, last=classes - 1))


def _score_fault(rule: Rule, preds: Tensor) -> int:
    if rule.high < 2:
        return _NOT_A_PROBABILITY
    return _NOT_A_SCORE if preds.is_floating_point() else _HUGE_INTEGER


def _outside(scores: Tensor, rule: Rule) -> Tensor:
    if rule.high == math.inf:
        return scores.isnan()
    if scores.is_floating_point():
        return scores.clamp(rule.low, rule.high) != scores
    return scores.clamp(int(rule.low), int(rule.high)) != scores


def _not_labels(values: Tensor, classes: int) -> Tensor:
    if not values.is_floating_point():
        return values.clamp(0, min(classes - 1, torch.iinfo(values.dtype).max)) != values
    values = values if classes == 2 else values.double()  # a half cannot hold every class number
    return values.clamp(0, classes - 1).floor_() != values
