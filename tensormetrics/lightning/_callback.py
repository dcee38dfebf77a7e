"""The callback."""

import hashlib
import importlib
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torchmetrics import Metric, MetricCollection

from tensormetrics._inputs.options import check_choice
from tensormetrics._metric import StatisticMetric
from tensormetrics._suite import Suite, weight_argument
from tensormetrics.lightning import _checkpoints
from tensormetrics.lightning._loaders import check_not_padded, named_loaders, real_rows
from tensormetrics.suites import CLASSES, MulticlassMetrics, MultilabelMetrics

# Each of the two packages accepts only subclasses of its own `Callback`.
_PACKAGES = [name for name in ("lightning", "pytorch_lightning") if importlib.util.find_spec(name)]
_BASES = [importlib.import_module(name).Callback for name in _PACKAGES or ["lightning"]]

_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}
_KEYS = {cls: key for key, cls in CLASSES.items()}


class MetricsCallback(*_BASES):  # type: ignore[misc]
    """Log `metrics` at the end of each epoch, as "val/mauc", or "val/<loader>/mauc" for several.

    `metrics` is a suite, or anything that a `MetricCollection` takes; each stage and loader gets a
    copy. A step returns `{"preds": ..., "target": ...}`, and perhaps "sample_weight". Or
    `pick(outputs, batch)` returns such a dict or tuple.

    `stages` are among "train", "val" and "test". `figures=True` sends a suite's plots to
    TensorBoard; a function `figures(name, figure, step)` may send them elsewhere. `drop_padding`
    leaves out the samples that `DistributedSampler` repeats.
    """

    _streams: dict[str, MetricCollection]
    _unfinished: set[str]
    _restored: dict[str, Any]
    _first_batch: int | None

    def __init__(
        self,
        metrics: Any,
        pick: Callable[[Any, Any], Any] | None = None,
        *,
        stages: Sequence[str] = ("val", "test"),
        figures: bool | Callable[[str, Any, int], object] = False,
        prog_bar: bool = False,
        drop_padding: bool = True,
    ) -> None:
        listed = [stages] if isinstance(stages, str) else stages
        self.stages = tuple(check_choice(stage, "stages", tuple(_STEPS)) for stage in listed)
        if figures and not isinstance(metrics, MulticlassMetrics | MultilabelMetrics):
            raise TypeError("`figures` needs a suite: `MulticlassMetrics` or `MultilabelMetrics`.")
        self._template = _as_collection(metrics).clone()
        for key, metric in self._template.items(keep_base=True):
            is_one = not isinstance(metric, StatisticMetric) or metric._definition.has_one_value
            if not is_one and "confusion_matrix" not in key:
                raise ValueError(
                    f"Lightning logs only single values, but {key} gives several. For a value for "
                    "each class, pass a suite with `per_class=True` instead of `average=None`."
                )
        self._template.reset()
        self._template.persistent(True)
        self._pick, self._figures, self._prog_bar = pick, figures, prog_bar
        self._drop_padding = drop_padding
        self._trainer: Any = None
        self._forget()

    @property
    def state_key(self) -> str:
        keys = hashlib.sha256(repr(list(self._template)).encode()).hexdigest()[:8]
        return f"MetricsCallback({'+'.join(self.stages)}, {keys})"

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._forget()
        self._trainer = trainer
        if self._figures is True and trainer.is_global_zero and not _figure_writers(trainer):
            raise ValueError(
                "`figures=True` needs a logger whose `experiment` has `add_figure`, such as "
                "TensorBoard's. For another, pass a function `figures(name, figure, step)`."
            )

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        # It is the state of all ranks, and must count once.
        if "train" in self._restored and trainer.is_global_zero:
            _checkpoints.restore(self._metrics("train", pl_module), self._restored["train"])
        self._restored = {}

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if batch_idx == 0 and "train" in self._streams:
            self._streams["train"].reset()  # a restored epoch may have been complete
        if self._first_batch is None or batch_idx == 0:
            # After a resume, a loader that saves no state starts again from its first batch.
            is_stateful = hasattr(trainer.train_dataloader, "load_state_dict")
            self._first_batch = 0 if is_stateful else batch_idx
        if outputs or not pl_module.automatic_optimization:  # or the step skipped its batch
            self._add("train", pl_module, outputs, batch, batch_idx - self._first_batch, None)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:  # fmt: skip
        self._add("val", pl_module, outputs, batch, batch_idx, dataloader_idx)

    def on_test_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:  # fmt: skip
        self._add("test", pl_module, outputs, batch, batch_idx, dataloader_idx)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        # `max_steps` can end an epoch early, and a resume then goes on with it.
        self._log("train", pl_module, reset=trainer.is_last_batch)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._log("val", pl_module)

    def on_test_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._log("test", pl_module)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._is_alone = not trainer.received_sigterm  # only that reaches every rank

    def state_dict(self) -> dict[str, Any]:
        """Return an unfinished training epoch's state. Lightning resumes no other loop."""
        if self._trainer is None or "train" not in self.stages:
            return {}
        if self._is_alone:  # waiting for other ranks would cost the whole checkpoint
            return {name: self._streams[name].state_dict() for name in self._unfinished & {"train"}}
        return {
            name: _checkpoints.merged_state(self._metrics(name, self._trainer.lightning_module))
            for name in self._started("train")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored = state_dict  # only `fit` goes on with an epoch

    def _forget(self) -> None:
        self._streams, self._unfinished, self._restored = {}, set(), {}
        self._first_batch, self._is_alone = None, False

    def _metrics(self, name: str, pl_module: Any) -> MetricCollection:
        if name not in self._streams:
            self._streams[name] = self._template.clone().to(pl_module.device)
        self._unfinished.add(name)
        return self._streams[name]

    def _loaders(self, stage: str) -> list[tuple[str, Any]]:
        attribute = "train_dataloader" if stage == "train" else f"{stage}_dataloaders"
        return list(named_loaders(getattr(self._trainer, attribute)))

    def _add(
        self, stage: str, pl_module: Any, outputs: Any, batch: Any, position: int, index: int | None
    ) -> None:
        if stage not in self.stages:
            return
        preds, target, weight = self._picked(stage, outputs, batch)
        if self._trainer.sanity_checking:  # shows a mistake early, on a copy that is dropped
            _update(self._template.clone().to(pl_module.device), preds, target, weight)
            return
        loaders = self._loaders(stage)
        key, loader = loaders[index or 0]
        if self._drop_padding and index is None and len(loaders) > 1:
            check_not_padded(loaders)
        elif self._drop_padding:
            rows = len(target) if getattr(target, "ndim", 1) else 1
            if (real := real_rows(loader, position, rows)) == 0:
                return
            if real < rows:
                preds, target = preds[:real], target[:real]
                weight = None if weight is None else weight[:real]
        name = stage if index is None else f"{stage}/{key}"
        _update(self._metrics(name, pl_module), preds, target, weight)

    def _picked(self, stage: str, outputs: Any, batch: Any) -> tuple[Any, Any, Any]:
        picked = outputs if self._pick is None else self._pick(outputs, batch)
        if isinstance(picked, Mapping) and "preds" in picked and "target" in picked:
            return picked["preds"], picked["target"], picked.get("sample_weight")
        if self._pick is not None and isinstance(picked, tuple | list) and len(picked) in (2, 3):
            return picked[0], picked[1], picked[2] if len(picked) == 3 else None
        found = f"the keys {list(picked)}" if isinstance(picked, Mapping) else type(picked).__name__
        loss = '"loss": loss, ' if stage == "train" else ""
        raise TypeError(
            f"MetricsCallback needs predictions, but `{'pick' if self._pick else _STEPS[stage]}` "
            f'gave {found}. End `{_STEPS[stage]}` with `return {{{loss}"preds": logits, "target": '
            "y}`, or pass `pick=lambda outputs, batch: (preds, target)`."
        )

    def _started(self, stage: str) -> list[str]:
        """Return the names under which any rank has added rows in this epoch."""
        names = {name for name in self._unfinished if name.partition("/")[0] == stage}
        if self._trainer.world_size == 1:
            return sorted(names)
        gathered: list[Any] = [None] * self._trainer.world_size
        torch.distributed.all_gather_object(gathered, names)
        return sorted(set().union(*gathered))

    def _log(self, stage: str, pl_module: Any, reset: bool = True) -> None:
        if stage not in self.stages or self._trainer.sanity_checking:
            return
        for name in self._started(stage):
            metrics = self._metrics(name, pl_module)
            values = {f"{name}/{key}": value for key, value in metrics.compute().items()}
            pl_module.log_dict(
                {key: value for key, value in values.items() if "confusion_matrix" not in key},
                prog_bar=self._prog_bar,
                add_dataloader_idx=False,
                batch_size=1,
                sync_dist=True,  # the ranks agree already, but Lightning would warn
            )
            if self._figures:
                self._send_figures(name, metrics)
            if reset:
                metrics.reset()
                self._unfinished.discard(name)

    def _send_figures(self, name: str, suite: Any) -> None:
        report, trainer = suite.report(), self._trainer
        if not trainer.is_global_zero:
            return
        senders = [self._figures] if callable(self._figures) else _figure_writers(trainer)
        for key, figure in report.figures().items():
            for send in senders:
                send(f"{name}/{key}", figure, trainer.global_step)


def _update(metrics: MetricCollection, preds: Any, target: Any, weight: Any) -> None:
    unchecked: Any = {} if isinstance(metrics, Suite) else metrics._modules
    metrics.update(preds, target, **weight_argument(unchecked, weight))


def _figure_writers(trainer: Any) -> list[Callable[..., object]]:
    experiments = [logger.experiment for logger in trainer.loggers]
    return [each.add_figure for each in experiments if hasattr(each, "add_figure")]


def _as_collection(metrics: Any) -> MetricCollection:
    if isinstance(metrics, MetricCollection):
        return metrics
    metrics = [metrics] if isinstance(metrics, Metric) else metrics
    if isinstance(metrics, Sequence) and all(isinstance(metric, Metric) for metric in metrics):
        named = {_KEYS.get(type(metric), type(metric).__name__): metric for metric in metrics}
        metrics = named if len(named) == len(metrics) else metrics
    return MetricCollection(metrics)
