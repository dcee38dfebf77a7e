"""Seeded inputs: float32 scores, int64 targets, and class sizes that fall as 1/k."""

import torch
from torch import Tensor


def multiclass_logits(rows: int, classes: int, seed: int) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    sizes = 1 / torch.arange(1, classes + 1)
    target = torch.multinomial(sizes, rows, replacement=True, generator=generator)
    if rows >= classes:  # peers refuse a class without samples
        target[torch.randperm(rows, generator=generator)[:classes]] = torch.arange(classes)
    logits = torch.randn(rows, classes, generator=generator)
    logits[torch.arange(rows), target] += 2
    return logits, target


def multiclass(rows: int, classes: int, seed: int) -> tuple[Tensor, Tensor]:
    logits, target = multiclass_logits(rows, classes, seed)
    return logits.softmax(1), target


def binary(rows: int, classes: int, seed: int) -> tuple[Tensor, Tensor]:
    probabilities, target = multiclass(rows, classes, seed)
    return probabilities[:, 1].contiguous(), target


def multilabel(rows: int, labels: int, seed: int) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    rates = 0.5 / torch.arange(1, labels + 1)
    target = (torch.rand(rows, labels, generator=generator) < rates).long()
    logits = torch.randn(rows, labels, generator=generator) + 4 * target - 3
    return logits.sigmoid(), target
