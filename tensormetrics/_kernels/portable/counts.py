"""Class counts and set overlaps."""

import torch
from torch import Tensor

from tensormetrics._inputs.batch import COLUMNS, CUT, LABELS, Batch
from tensormetrics._inputs.faults import comparable, kept_targets, nearest_label
from tensormetrics._kernels.layout import OVERLAP_SUMS
from tensormetrics._kernels.portable.screening import screen


def add_class_counts(state: Tensor, batch: Batch, pairs: bool) -> bool:
    preds, classes, form = batch.preds.detach(), batch.classes, batch.rule.form
    if form == COLUMNS:
        # NaN wins a maximum, so checking the winners spares a second read of the scores.
        preds, predicted = comparable(preds).max(-1, keepdim=True)
    else:
        predicted = (
            (preds > batch.rule.cut).long() if form == CUT else nearest_label(preds, classes)
        )
    kept = kept_targets(batch)
    if not screen(state, batch._replace(preds=preds), kept):
        return False

    predicted, true = predicted.flatten(), nearest_label(batch.target, classes).flatten()
    weight = _row_weight(batch.weight, kept, state).flatten().expand(len(true))
    if pairs:
        state.index_add_(0, predicted.add(true, alpha=classes), weight)
    else:
        missed = predicted != true
        state.index_add_(0, true.add(missed, alpha=classes), weight)
        state[2 * classes :].index_add_(0, predicted, weight * missed)
    return True


def add_set_overlaps(state: Tensor, batch: Batch) -> bool:
    batch = batch._replace(preds=batch.preds.detach())
    kept = kept_targets(batch)
    if not screen(state, batch, kept):
        return False

    true = batch.target.bool()
    predicted = batch.preds.bool() if batch.rule.form == LABELS else batch.preds > batch.rule.cut
    labels: Tensor | int = true.shape[1]
    if kept is not None:
        true, predicted = true & kept, predicted & kept
        labels, kept = kept.sum(1), kept.any(1)
    shared, true, predicted = _set_sizes(torch.stack([true & predicted, true, predicted]))

    sizes = true + predicted
    union = sizes - shared
    differing = union - shared
    has_true, has_predicted = true > 0, predicted > 0
    flags = [has_true & has_predicted, has_true > has_predicted, has_predicted > has_true]
    flags += [sizes == 0, differing == 0]
    ratios = shared / torch.stack([union, predicted, true, sizes / 2])
    terms = torch.cat([torch.stack(flags), (differing / labels)[None], ratios]).nan_to_num_(0.0)
    if batch.weight is not None or kept is not None:
        terms *= _row_weight(batch.weight, kept, state)
    state[:OVERLAP_SUMS].add_(terms.sum(1))
    return True


def _set_sizes(sets: Tensor) -> Tensor:
    """Count along the last axis. Summing bytes avoids a temporary of eight times their size."""
    sets = sets.view(torch.uint8)
    if sets.shape[-1] <= 255:
        return sets.sum(-1, dtype=torch.uint8).double()
    whole = sets.shape[-1] // 255 * 255
    full = sets[..., :whole].unflatten(-1, (-1, 255)).sum(-1, dtype=torch.uint8)
    return full.sum(-1, dtype=torch.float64) + sets[..., whole:].sum(-1, dtype=torch.uint8)


def _row_weight(weight: Tensor | None, kept: Tensor | None, state: Tensor) -> Tensor:
    if weight is None:
        return state.new_ones(1) if kept is None else kept.double()
    weight = weight.detach().double()
    return weight if kept is None else weight.where(kept, 0.0)
