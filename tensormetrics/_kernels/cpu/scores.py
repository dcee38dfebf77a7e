"""Check scores, and pick out each row's score for its own class."""

from torch import Tensor

from tensormetrics._inputs.batch import Batch
from tensormetrics._kernels.cpu.driver import contiguous_blocks
from tensormetrics._kernels.cpu.jit import Buffer, helper, kernel
from tensormetrics._kernels.cpu.lanes import ALL_LANES, LANES, scan
from tensormetrics._kernels.cpu.threads import run_spans, task_count
from tensormetrics._kernels.cpu.values import is_label, is_weight, weight_at
from tensormetrics._kernels.layout import ScoreBlock


def check_scores(state: Tensor, batch: Batch, labels: Tensor) -> bool:
    done = 0
    for block in contiguous_blocks(batch):
        if not _check_block(block, labels[done:] if done else labels):
            return False
        done += block.target.numel()
    return True


def own_scores(block: ScoreBlock, out: Tensor) -> None:
    rows, columns = block.scores.shape
    run_spans(
        rows,
        task_count(rows * min(columns, LANES)),
        lambda _, start, stop: _pick_own(out, block.scores, block.labels, start, stop, columns),
    )


def _check_block(block: Batch, labels: Tensor) -> bool:
    scores, target, weight, rule, classes, ignore, _ = block
    settings = scores.shape[-1], classes, ignore is not None, ignore or 0, rule.low, rule.high

    def check(task: int, start: int, stop: int) -> bool:
        return _check(labels, scores, target, weight, start, stop, *settings)

    return all(run_spans(target.numel(), task_count(scores.numel()), check))


@helper
def _within(scores: Buffer, start: int, stop: int, low: float, high: float) -> bool:
    valid = ALL_LANES
    for at in range(start, stop, LANES):
        lanes = scan(scores, at, stop)  # its padding of zeros is within any range
        valid &= (lanes >= low) & (lanes <= high)
    return valid == ALL_LANES


@kernel
def _check(
    labels: Buffer, scores: Buffer, target: Buffer, weight: Buffer,
    start: int, stop: int, columns: int, classes: int, ignoring: bool, ignore: int,
    low: float, high: float,
) -> bool:  # fmt: skip
    all_valid = _within(scores, start * columns, stop * columns, low, high)
    for row in range(start, stop):
        if ignoring and target[row] == ignore:
            labels[row] = -1
            continue
        valid = all_valid or _within(scores, row * columns, (row + 1) * columns, low, high)
        if not (valid and is_label(target[row], classes) and is_weight(weight_at(weight, row))):
            return False
        labels[row] = target[row]
    return True


@kernel
def _pick_own(
    out: Buffer, scores: Buffer, labels: Buffer, start: int, stop: int, columns: int
) -> None:
    for row in range(start, stop):
        label = labels[row]
        out[row] = scores[row * columns + label * ((label > 0) & (label < columns))]
