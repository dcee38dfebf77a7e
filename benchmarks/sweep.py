"""The shapes, dtypes and conditions that users bring, beyond the headline jobs."""

import contextlib
import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from benchmarks.cases import Case, Form, group_job, job
from benchmarks.jobs import Job

_COUNT_SHAPES = [(1, 3), (37, 2), (301, 17), (129, 100), (4099, 3), (67, 32_000), (70_001, 17)]
_LARGE_SHAPES = [(30_011, 1000), (2_003, 32_000), (10_000_019, 2), (3_000_017, 3)]
_AUC_SHAPES = [(61, 3), (301, 17), (4099, 3), (5003, 100), (70_001, 17)]
_LARGE_AUC_SHAPES = [(5003, 1000), (3_000_017, 3)]
_BINARY_ROWS = [37, 1009, 30_011, 10_000_019]
_FORM_SHAPES = [(509, 17), (200_003, 17)]


def _scores(change: object) -> Form:
    return Form(lambda preds, target: (change(preds), target))


def _targets(change: object, **options: object) -> Form:
    return Form(lambda preds, target: (preds, change(target)), options)


def _ignore_some(target: Tensor) -> Tensor:
    target.view(-1)[::7] = -100
    return target


def _off_the_threshold(preds: Tensor) -> Tensor:
    return preds.masked_fill(preds == 0.5, 0.75)  # libraries differ on a score of just 0.5


def _by_score(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    order = preds.reshape(len(preds), -1)[:, 0].argsort()
    return preds[order], target[order]


def _one_huge_class(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    target[len(target) // 100 :] = 0
    return preds, target


def _one_outlier(preds: Tensor) -> Tensor:
    preds = preds * 1e-20
    preds[0] = 1
    return preds


def _as_images(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    return preds.view(8, 256, 256, -1).movedim(-1, 1).contiguous(), target.view(8, 256, 256)


_ANY_TASK = {
    "float64": _scores(Tensor.double),
    "bfloat16": _scores(lambda preds: _off_the_threshold(preds.bfloat16())),
    "float16": _scores(lambda preds: _off_the_threshold(preds.half())),
    "uint8 targets": _targets(Tensor.byte),
    "float targets": _targets(Tensor.float),
    "transposed": _scores(lambda preds: preds.T.contiguous().T),
    "sliced columns": _scores(lambda preds: torch.cat([preds, preds], 1)[:, : preds.shape[1]]),
    "every other row": Form(lambda *pair: tuple(t.repeat_interleave(2, 0)[::2] for t in pair)),
    "ignore_index": _targets(_ignore_some, ignore_index=-100),
    "weights": Form(weighted=True),
}
_LOGITS = {"input_format": "logits"}
_FORMS = {
    ("precision", "update"): _ANY_TASK | {"labels": _scores(lambda preds: preds.argmax(1))},
    ("MAUC", "function"): _ANY_TASK | {"logits": _scores(Tensor.log)._replace(options=_LOGITS)},
    ("subset accuracy", "update"): _ANY_TASK
    | {
        "bool targets": _targets(Tensor.bool),
        "predicted sets": _scores(lambda preds: (preds > 0.5).long()),
        "logits": _scores(Tensor.logit)._replace(options=_LOGITS),
        "a threshold for each label": Form(options={"threshold": [k / 32 for k in range(8, 25)]}),
    },
}
_HARD_SCORES = {
    "all tied": _scores(lambda preds: torch.full_like(preds, 0.25)),
    "few distinct": _scores(lambda preds: (preds * 8).round() / 8),
    "sorted": Form(_by_score),
    "one huge class": Form(_one_huge_class),
    "saturated": _scores(lambda preds: (preds.logit() * 40).sigmoid()),
    "one outlier": _scores(_one_outlier),
}


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@contextlib.contextmanager
def _deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


_CONDITIONS = {
    "one thread": {"setting": _one_thread},
    "deterministic": {"setting": _deterministic},
    "after a torch op": {"before": torch.ones(2**18).exp},
}


def jobs() -> Iterator[Job]:
    yield from _by_size()
    for (task, interface), forms in _FORMS.items():
        for rows, width in _FORM_SHAPES:
            for note, form in forms.items():
                yield job(Case(task, interface, width, form), rows, note)
            for note, settings in _CONDITIONS.items():
                yield job(Case(task, interface, width, Form()), rows, note, **settings)
    for note, form in _HARD_SCORES.items():
        yield job(Case("MAUC", "function", 17, form), 100_003, note)
        yield job(Case("binary AUC", "function", 2, form), 500_009, note)
    yield job(Case("binary AUC", "function", 2, Form(weighted=True)), 500_009, "weights")
    for task, interface in [("precision", "update"), ("MAUC", "function")]:
        yield job(Case(task, interface, 19, Form(_as_images)), 8 * 256 * 256, "segmentation")
    for kind, interface in itertools.product(["suite", "collection"], ["update", "forward"]):
        for shape in [(301, 17), (1009, 1000), (70_001, 17)]:
            yield group_job(kind, interface, *shape)


def _by_size() -> Iterator[Job]:
    def sizes(task: str, interfaces: list[str], shapes: list[tuple[int, int]]) -> Iterator[Job]:
        for interface, (rows, width) in itertools.product(interfaces, shapes):
            yield job(Case(task, interface, width, Form()), rows)

    for task in ("precision", "subset accuracy"):
        yield from sizes(task, ["function", "update", "forward"], _COUNT_SHAPES)
        yield from sizes(task, ["compute"], [(301, 17), (67, 32_000)])
        yield from sizes(task, ["function", "update"], _LARGE_SHAPES)
    binary = [(rows, 2) for rows in _BINARY_ROWS]
    yield from sizes("binary F1", ["function", "update", "forward"], binary)
    yield from sizes("binary AUC", ["function", "compute"], binary)
    yield from sizes("MAUC", ["function", "compute", "epoch"], _AUC_SHAPES)
    yield from sizes("MAUC", ["forward"], _AUC_SHAPES[:3])
    yield from sizes("MAUC", ["function"], _LARGE_AUC_SHAPES)
