"""Metrics for `transformers.Trainer`. This module does not import transformers."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import MetricCollection

from tensormetrics._inputs.arrays import as_tensor, device_of
from tensormetrics.suites import MultilabelMetrics

_IGNORED = -100


def compute_metrics(suite: MetricCollection) -> "_Evaluator":
    """Return the callable to pass as `Trainer(compute_metrics=...)`.

    It reads logits with the classes last, or predicted labels, and leaves out targets of -100. It
    works on a copy of `suite`, with or without `batch_eval_metrics`.
    """
    if not isinstance(suite, MetricCollection):
        raise TypeError(f"`suite` must be a suite or a collection, got {type(suite).__name__}.")
    return _Evaluator(suite)


class _Evaluator:
    def __init__(self, suite: MetricCollection) -> None:
        self._suite, self._device = suite.clone(), None
        self._suite.reset()
        for metric in self._suite.values(copy_state=False):
            metric.distributed_available_fn = _never  # the trainer has gathered all ranks' rows
        self._has_label_sets = isinstance(suite, MultilabelMetrics) or any(
            hasattr(metric, "num_labels") for metric in suite.values(copy_state=False)
        )

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, Any]:
        is_over = True
        try:
            outputs, labels = prediction.predictions, prediction.label_ids
            # With `eval_do_concat_batches=False`, each is a list of batches.
            is_split = isinstance(labels, list) and all(getattr(b, "ndim", 0) for b in labels)
            for batch in zip(outputs, labels, strict=True) if is_split else [(outputs, labels)]:
                self._update(*batch)
            is_over = compute_result
            values = self._suite.compute() if is_over else {}
            return {key: value.tolist() for key, value in values.items()}
        finally:
            if is_over:
                self.reset()

    def reset(self) -> None:
        """Forget the batches of an evaluation that was interrupted."""
        self._suite.reset()

    def _update(self, outputs: Any, labels: Any) -> None:
        logits = outputs[0] if isinstance(outputs, tuple | list) else outputs
        device = device_of(logits, labels)
        if device != self._device:
            self._suite.to(device)
        self._device = device  # type: ignore[assignment]
        preds, target = (
            as_tensor(logits, "predictions", device),
            as_tensor(labels, "labels", device),
        )
        self._suite.update(*(self._sets if self._has_label_sets else self._classes)(preds, target))

    @staticmethod
    def _classes(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if target.ndim == preds.ndim > 1 and target.shape[-1] == 1:
            target = target.squeeze(-1)
        if target.shape not in (preds.shape, preds.shape[:-1]):
            raise ValueError(
                f"The predictions have shape {tuple(preds.shape)} and the labels "
                f"{tuple(target.shape)}. Logits must have the labels' shape, and then the classes."
            )
        if preds.shape == target.shape and preds.ndim > 1 and preds.is_floating_point():
            raise ValueError("There is a logit for each label, so pass `MultilabelMetrics`.")
        kept = target.double() != _IGNORED
        return preds[kept], target[kept]

    @staticmethod
    def _sets(preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        kept = torch.any(target.double() != _IGNORED, -1)
        return preds[kept], target[kept]


def _never() -> bool:
    return False
