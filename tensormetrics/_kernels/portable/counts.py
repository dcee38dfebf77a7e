"""Class counts, label counts and set overlaps."""

import torch
from torch import Tensor

from tensormetrics._inputs.batch import COLUMNS, CUT, LABELS, Batch
from tensormetrics._inputs.faults import comparable, kept_targets, nearest_label
from tensormetrics._kernels.layout import FLAG_SUMS, OVERLAP_SUMS
from tensormetrics._kernels.portable.scatter import add_rows
from tensormetrics._kernels.portable.screening import screen


def add_class_counts(state: Tensor, batch: Batch, pairs: bool) -> bool:
    predicted, deciding = predicted_classes(batch)
    kept, classes = kept_targets(batch), batch.classes
    if not screen(state, batch._replace(preds=deciding), kept):
        return False

    true = nearest_label(batch.target, classes).flatten()
    weight = row_weight(batch.weight, kept, state).flatten().expand(len(true))
    if pairs:
        add_rows(state, predicted.add(true, alpha=classes), weight)
    else:
        missed = predicted != true
        add_rows(state, true.add(missed, alpha=classes), weight)
        add_rows(state[2 * classes :], predicted, weight * missed)
    return True


def predicted_classes(batch: Batch) -> tuple[Tensor, Tensor]:
    """Return each row's class, and the values that decided it."""
    preds = batch.preds.detach()
    if batch.rule.form == COLUMNS:
        # NaN wins a maximum, so checking the winners spares a second read of the scores.
        preds, predicted = comparable(preds).max(-1, keepdim=True)
    elif batch.rule.form == CUT:
        predicted = (preds > batch.rule.cut).long()
    else:
        predicted = nearest_label(preds, batch.classes)
    return predicted.flatten(), preds


def add_set_overlaps(state: Tensor, batch: Batch) -> bool:
    kept = kept_targets(batch)
    if not screen(state, batch, kept):
        return False
    terms = row_overlaps(batch, kept)
    squares = terms[FLAG_SUMS:].square()
    terms = torch.cat([terms, squares])
    if batch.weight is not None or kept is not None:
        terms *= row_weight(batch.weight, None if kept is None else kept.any(1), state)
    state[:OVERLAP_SUMS].add_(terms.sum(1))
    return True


def add_label_counts(state: Tensor, batch: Batch) -> bool:
    kept = kept_targets(batch)
    if not screen(state, batch, kept):
        return False
    true, predicted = label_sets(batch, kept)
    cells = torch.stack([true & predicted, true > predicted, predicted > true])
    if batch.weight is not None:
        cells = (
            cells * row_weight(batch.weight, None if kept is None else kept.any(1), state)[:, None]
        )
    state[: 3 * true.shape[1]].add_(cells.sum(1).flatten())
    return True


def label_sets(batch: Batch, kept: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return which labels are true, and which are predicted."""
    true = batch.target.bool()
    predicted = batch.preds.bool() if batch.rule.form == LABELS else batch.preds > batch.rule.cut
    return (true, predicted) if kept is None else (true & kept, predicted & kept)


def row_overlaps(batch: Batch, kept: Tensor | None) -> Tensor:
    """Return the fields of `Overlaps` for each row."""
    true, predicted = label_sets(batch, kept)
    labels = true.shape[1] if kept is None else kept.sum(1)
    sizes = torch.stack([_set_sizes(sets) for sets in (true & predicted, true, predicted)]).double()
    return overlap_terms(sizes[0], sizes[1], sizes[2], labels)


def overlap_terms(shared: Tensor, true: Tensor, predicted: Tensor, labels: Tensor | int) -> Tensor:
    """Return the fields of `Overlaps` for sets of these float64 sizes."""
    sizes = true + predicted
    union = sizes - shared
    differing = union - shared
    has_true, has_predicted = true > 0, predicted > 0
    flags = [has_true & has_predicted, has_true > has_predicted, has_predicted > has_true]
    flags += [sizes == 0, differing == 0]
    ratios = shared / torch.stack([union, predicted, true, sizes / 2])
    return torch.cat([torch.stack(flags), (differing / labels)[None], ratios]).nan_to_num_(0.0)


def _set_sizes(sets: Tensor) -> Tensor:
    """Count along the last axis. Summing bytes avoids a temporary of eight times their size."""
    sets = sets.view(torch.uint8)
    if sets.shape[-1] <= 255:
        return sets.sum(-1, dtype=torch.uint8)
    whole = sets.shape[-1] // 255 * 255
    full = sets[..., :whole].unflatten(-1, (-1, 255)).sum(-1, dtype=torch.uint8)
    return full.sum(-1, dtype=torch.float64) + sets[..., whole:].sum(-1, dtype=torch.uint8)


def row_weight(weight: Tensor | None, kept: Tensor | None, state: Tensor) -> Tensor:
    if weight is None:
        return state.new_ones(1) if kept is None else kept.double()
    weight = weight.detach().double()
    return weight if kept is None else weight.where(kept, 0.0)
