"""Check scores and prepare them for ranking."""

import math

import torch
from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import comparable, kept_targets, nearest_label
from tensormetrics._kernels.layout import ScoreBlock, exact_sum_offset
from tensormetrics._kernels.portable.screening import screen


def check_scores(state: Tensor, batch: Batch, labels: Tensor) -> bool:
    scores, kept = comparable(batch.preds.detach()), kept_targets(batch)
    if kept is not None and scores.shape[-1] > 2:
        scores = torch.stack(scores.aminmax(dim=-1), -1)
    if not screen(state, batch._replace(preds=scores), kept):
        return False
    classes = nearest_label(batch.target, batch.classes)
    labels.copy_((classes if kept is None else classes.where(kept, -1)).flatten())
    return True


def log_odds(logits: Tensor) -> Tensor:
    logits = logits.double()
    highest, top = logits.max(1, keepdim=True)
    rest = logits.scatter(1, top, -math.inf)
    second = rest.amax(1, keepdim=True)

    # Terms relative to the runner-up, so that the top class's rivals never underflow.
    offset = exact_sum_offset(logits.shape[1])
    terms = _gap(rest, second).exp_().add_(offset).sub_(offset).scatter_(1, top, 0.0)
    total = terms.sum(1, keepdim=True)
    lead = _gap(highest, second)
    others = (total - terms).mul_(lead.neg().exp_()).add_(1.0).scatter_(1, top, total)
    mean = others.div_(logits.shape[1] - 1)
    return _gap(logits, highest).scatter_(1, top, lead).sub_(mean.log_()).float()


def own_scores(block: ScoreBlock, out: Tensor) -> None:
    column = nearest_label(block.labels, block.scores.shape[1])
    out.copy_(comparable(block.scores).gather(1, column[:, None])[:, 0])


def _gap(a: Tensor, b: Tensor) -> Tensor:
    """Return a - b, and 0 for equal infinities."""
    return (a - b).nan_to_num_(0.0, math.inf, -math.inf)
