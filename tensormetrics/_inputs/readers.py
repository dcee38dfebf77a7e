"""Readers hold a metric's input options, check shapes against them, and make batches."""

from typing import Any

import torch
from torch import Tensor

from tensormetrics._inputs import options
from tensormetrics._inputs.arrays import CPU, ArrayLike, as_tensor
from tensormetrics._inputs.batch import Batch, Rule
from tensormetrics._inputs.options import InputFormat, Threshold
from tensormetrics._inputs.rules import (
    ARGMAX_RULE,
    LABEL_RULE,
    ignore_values,
    ranking_rules,
    threshold_rules,
)

_NO_RAW_THRESHOLD = (
    "Scores under input_format='raw' have no default `threshold`. Pass the score above which a "
    "prediction is positive."
)


class Reader:
    """The options that shape an update. `size` is the number of classes or labels."""

    size_name = "num_classes"
    least_size = 2
    ranks_scores = False

    def __init__(
        self,
        size: int,
        input_format: InputFormat,
        ignore_index: int | None,
        threshold: Threshold = None,
        device: torch.device = CPU,
    ) -> None:
        self.size = options.check_integer(
            size, self.size_name, self.least_size, options.MAX_CLASSES
        )
        self.input_format = options.check_choice(
            input_format, "input_format", ("probs", "logits", "raw")
        )
        self.ignore_index = options.check_ignore_index(ignore_index)
        self.threshold = self._check_threshold(threshold)
        self._ignore_values = ignore_values(self.ignore_index)
        self.move(device)

    def move(self, device: torch.device) -> None:
        """Expect batches on `device` from now on."""
        self.device = device
        self._rules = self._make_rules()

    def settings(self) -> dict[str, Any]:
        return {
            self.size_name: self.size,
            "input_format": self.input_format,
            "ignore_index": self.ignore_index,
            "threshold": self.threshold,
        }

    @property
    def classes(self) -> int:
        """The number of values that a target can take."""
        return self.size

    @property
    def ignored_class(self) -> int | None:
        ignore = self.ignore_index
        return ignore if ignore is not None and 0 <= ignore < self.size else None

    def read(self, preds: ArrayLike, target: ArrayLike, weight: ArrayLike | None) -> Batch | None:
        """Return the batch, or None if it is empty."""
        preds = as_tensor(preds, "preds", self.device)
        target = as_tensor(target, "target", self.device)
        if weight is not None:
            weight = as_tensor(weight, "sample_weight", self.device)
        if not target.numel() and not preds.numel():
            return None
        return self._arrange(preds, target, weight)

    def _arrange(self, preds: Tensor, target: Tensor, weight: Tensor | None) -> Batch:
        raise NotImplementedError

    def _check_threshold(self, threshold: Threshold) -> float | tuple[float, ...] | None:
        if threshold is not None and self.size != 2:
            raise ValueError(
                f"`threshold` applies to two classes only, but there are {self.size}, and the "
                "highest score decides. Leave it out, or use a multilabel metric. Integer `preds` "
                "are read as labels, so pass scores as floats."
            )
        return options.check_threshold(threshold, self.input_format, 1)

    def _make_rules(self) -> dict[torch.dtype, Rule]:
        threshold = 0.5 if self.threshold is None else self.threshold
        return threshold_rules(self.input_format, threshold, self.device)


class MulticlassReader(Reader):
    """Reads one class for each sample, with predictions as scores or as labels."""

    def _arrange(self, preds: Tensor, target: Tensor, weight: Tensor | None) -> Batch:
        shape, target_shape = preds.shape, target.shape
        if len(shape) == 2 and target_shape == (shape[0],) and shape[1] == self.size:
            preds, rule = self._read_columns(preds)
        else:
            preds, target, has_columns = self._align(preds, target)
            preds, rule = self._read_columns(preds) if has_columns else self._read_single(preds)
        if weight is not None:
            weight = _spread_weight(weight, target.shape)
        return Batch(preds, target, weight, rule, self.size, self._ignore_values.get(target.dtype))

    def _align(self, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor, bool]:
        """Drop class axes of length 1, and put a full one last."""
        shape, target_shape = tuple(preds.shape), tuple(target.shape)
        preds, target = drop_unit_axes(preds, target)
        if preds.shape == target.shape:
            if (preds.ndim == 2 and shape[1] == self.size) or _are_class_maps(preds, self.size):
                raise one_hot_error(shape)
            return preds, target, False
        if preds.ndim > 1 and preds.shape == (len(target), self.size, *target.shape[1:]):
            return preds.movedim(1, -1), target, True
        classes_last = len(shape) > 2 and shape[:-1] == target_shape
        raise ValueError(
            f"`preds` has shape {shape} and `target` {target_shape}. With {self.size} classes "
            f"and `target` (N, ...), `preds` must be scores (N, {self.size}, ...) or labels "
            "(N, ...)." + (" Pass `preds.movedim(-1, 1)`." if classes_last else "")
        )

    def _read_columns(self, scores: Tensor) -> tuple[Tensor, Rule]:
        if self.threshold is None:
            return scores, ARGMAX_RULE
        if self.input_format == "logits":
            return self._read_single(_margin(scores))
        negative, positive = (scores if scores.is_floating_point() else scores.double()).unbind(-1)
        rule = self._rules[positive.dtype]
        # Class 0's score decides nothing, but a bad one must not pass unseen.
        return positive.where(negative.clamp(rule.low, rule.high) == negative, negative), rule

    def _read_single(self, preds: Tensor) -> tuple[Tensor, Rule]:
        if self.size > 2 or not preds.is_floating_point():
            return preds, LABEL_RULE
        if self.threshold is None and self.input_format == "raw":
            raise ValueError(_NO_RAW_THRESHOLD)
        return preds, self._rules[preds.dtype]


class ScoreReader(MulticlassReader):
    """Reads scores to be ranked: a column for each class, or for two classes that of class 1."""

    ranks_scores = True

    def _make_rules(self) -> dict[torch.dtype, Rule]:
        return ranking_rules(self.input_format)

    def _read_columns(self, scores: Tensor) -> tuple[Tensor, Rule]:
        if self.size == 2 and self.input_format == "logits":
            return self._read_single(_margin(scores))
        return scores, self._rules[scores.dtype]

    def _read_single(self, preds: Tensor) -> tuple[Tensor, Rule]:
        if self.size > 2:
            raise ValueError(
                f"`preds` has one value for each sample, but an AUC over {self.size} classes "
                f"needs scores of shape (N, {self.size}, ...). A suite takes labels once its "
                "`metrics` leave the AUCs out."
            )
        return preds.unsqueeze(-1), self._rules[preds.dtype]


class MultilabelReader(Reader):
    """Reads a set of labels for each sample."""

    size_name = "num_labels"
    least_size = 1
    classes = 2
    ignored_class = None

    def _check_threshold(self, threshold: Threshold) -> float | tuple[float, ...] | None:
        if threshold is None and self.input_format == "raw":
            raise ValueError(_NO_RAW_THRESHOLD)
        threshold = 0.5 if threshold is None else threshold
        return options.check_threshold(threshold, self.input_format, self.size)

    def _arrange(self, preds: Tensor, target: Tensor, weight: Tensor | None) -> Batch:
        shape = preds.shape
        if len(shape) != 2 or shape[1] != self.size or shape != target.shape:
            raise ValueError(
                f"`preds` and `target` must both have shape (N, {self.size}), a column for each "
                f"label, got {tuple(shape)} and {tuple(target.shape)}."
            )
        if weight is not None:
            weight = _spread_weight(weight, shape[:1])
        rule, ignore = self._rules[preds.dtype], self._ignore_values.get(target.dtype)
        return Batch(preds, target, weight, rule, 2, ignore)


def drop_unit_axes(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Remove a class axis of length 1, as in (N, 1), and give a lone label a batch axis."""
    if target.ndim == 0:
        preds, target = preds.unsqueeze(0), target.unsqueeze(0)
    if target.ndim > 1 and target.ndim >= preds.ndim and target.shape[1] == 1:
        target = target.squeeze(1)
    if preds.ndim > max(target.ndim, 1) and preds.shape[1] == 1:
        preds = preds.squeeze(1)
    return preds, target


def one_hot_error(shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        f"`preds` and `target` both have shape {shape}, which is ambiguous. If `target` is "
        "one-hot, pass `target.argmax(1)`. If each entry is a sample, as in a mask, flatten both "
        "or pass `num_classes`. If samples have several labels, use a multilabel metric."
    )


def _are_class_maps(preds: Tensor, classes: int) -> bool:
    return preds.ndim > 2 and preds.is_floating_point() and preds.shape[1] == classes


def _margin(logits: Tensor) -> Tensor:
    """Return the log-odds of class 1 from two logits. Equal infinities are an even chance."""
    negative, positive = logits.detach().double().unbind(-1)
    return (positive - negative).masked_fill_(positive == negative, 0.0)


def _spread_weight(weight: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return a weight for each entry of `shape`, given that or one for each sample."""
    if weight.shape == shape:
        return weight
    samples, rest = shape[0], shape[1:]
    if weight.shape == (samples, 1, *rest):
        return weight.squeeze(1)
    if weight.shape in ((samples,), (samples, 1)) or (weight.ndim == 0 and samples == 1):
        return weight.reshape(samples, *(1,) * len(rest)).expand(shape)
    raise ValueError(
        f"`sample_weight` must hold one weight for each sample, shape ({samples},)"
        f"{f' or {tuple(shape)}' if rest else ''}, got {tuple(weight.shape)}."
    )
