"""The base of every metric class: add to a store, and apply a formula to it.

The functions take metrics that hold the same store, so that a suite does each step once.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tensormetrics._bridge import StoredMetric
from tensormetrics._evaluation import (
    Definition,
    batch_values,
    quiet_arithmetic,
    untraced,
    values_of,
)
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.batch import Batch
from tensormetrics._store import Store


class StatisticMetric(StoredMetric):
    """A metric that accumulates a statistic and applies a formula to it."""

    is_differentiable = False
    higher_is_better: bool | None = True
    full_state_update = False
    plot_lower_bound: float | None = 0.0
    plot_upper_bound: float | None = 1.0

    def __init__(self, definition: Definition, **kwargs: Any) -> None:
        super().__init__(definition.statistic, **kwargs)
        self._definition = definition
        self._warned_about: set[str] = set()
        reader = definition.statistic.reader
        setattr(self, reader.size_name, reader.size)

    def update(
        self, preds: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        """Accumulate a batch."""
        batch = self._read(preds, target, sample_weight)
        add_batch(self._own_store(), batch, counted=not self._counts_its_own_updates)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Accumulate a batch as `update` does, and return the value for that batch alone."""
        if self._is_extended:
            return self._general_forward(*args, **kwargs)
        batch = self._read(*args, **kwargs)
        self._own_store()
        return forward_together([self], batch)[0]

    def compute(self) -> Tensor:
        """Return the value over all batches since the last `reset`, and over all ranks."""
        return compute_together([self])[0]

    def plot(self, val: Tensor | Sequence[Tensor] | None = None, ax: Any = None) -> Any:
        """Plot a value or a series of them with matplotlib, and return the figure and the axes."""
        val = self.compute() if val is None else val
        if isinstance(val, Tensor) and val.ndim == 2:
            return self._plot_table(val, ax)
        if isinstance(val, Sequence) and any(step.ndim == 2 for step in val):
            raise ValueError("A series of tables cannot be drawn as one. Plot them one by one.")
        return self._plot(val, ax)

    def extra_repr(self) -> str:
        settings = self._statistic.reader.settings().items()
        return ", ".join(f"{name}={value!r}" for name, value in settings if value is not None)

    @property
    def _counts_its_own_updates(self) -> bool:
        """The base class wraps a subclass's `update`, and the wrapper counts."""
        return self._is_extended and not self._is_ours(self.update)

    def _plot_table(self, table: Tensor, ax: Any) -> Any:
        from tensormetrics import plots

        return plots.pair_heatmap(table, title=type(self).__name__, ax=ax)

    def _is_ours(self, method: Any) -> bool:
        function = getattr(method, "__func__", None)
        return function in (StatisticMetric.update, StatisticMetric.compute)

    def _read(
        self, preds: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Batch | None:
        if self._is_synced:
            self._check_not_synced()
        return self._statistic.reader.read(preds, target, sample_weight)


def add_batch(store: Store, batch: Batch | None, counted: bool = True) -> None:
    statistic = store.statistic
    if not statistic.is_traceable and torch.compiler.is_compiling():
        return untraced(add_batch, store, batch, counted)
    if batch is not None:
        if store.is_borrowed:
            store.stop_borrowing()
        statistic.add(store.state, batch)
    return store.count_update() if counted else store.replace(store.state, store.is_borrowed)


def forward_together(metrics: Sequence[StatisticMetric], batch: Batch | None) -> list[Tensor]:
    """Add a batch, and return each metric's value for it."""
    first = metrics[0]
    store, statistic = first._store, first._statistic
    if not statistic.is_traceable and torch.compiler.is_compiling():
        return untraced(forward_together, metrics, batch)
    peers = first._peers(first.dist_sync_on_step)
    with quiet_arithmetic():
        if peers is None and batch is not None:
            # A collection calls `forward` on each of the members to which it has lent one state.
            in_place = not (store.is_borrowed or torch.compiler.is_compiling())
            in_place = in_place and not hasattr(store.state[0], "is_lent")
            state, summary, sums = statistic.step(store.state, batch, in_place)
        else:
            state, summary, sums = statistic.step_with(store.state, batch, peers)
        values = batch_values([metric._definition for metric in metrics], summary, sums)
    store.replace(state)
    store.count_update()
    for metric, value in zip(metrics, values, strict=True):
        metric.__dict__["_forward_cache"] = value
    return values


def compute_together(metrics: Sequence[StatisticMetric]) -> list[Tensor]:
    """Return each metric's value, with one sync and one summary."""
    if torch.compiler.is_compiling():
        return untraced(compute_together, metrics)
    with quiet_arithmetic():
        summary = conclude(metrics[0])
        values = values_of([metric._definition for metric in metrics], summary)
        for metric in metrics:
            # The base class's `forward` comes through here with gradients on, and must not warn.
            if metric._definition.omits_absent and not metric._enable_grad:
                name = type(metric).__name__
                metric._definition.warn(name, summary, metric._warned_about, stacklevel=3)
    return values


def conclude(metric: StatisticMetric) -> Any:
    """Return the summary of all ranks' data."""
    store, statistic, peers = metric._store, metric._statistic, metric._peers(metric._to_sync)
    if peers is None and not (metric.update_called or metric._is_synced or store.is_borrowed):
        name = type(metric).__name__
        warnings.warn(f"`{name}.compute()` was called before `update()`.", stacklevel=4)
    # Counts are quicker to summarise than to track, a borrowed state may change unseen, and a rank
    # with a cached summary would leave the others waiting.
    is_cached = metric.compute_with_cache and not (statistic.is_traceable or store.is_borrowed)
    if peers is not None or not is_cached:
        return statistic.conclude(store.state, peers)
    summaries = store.summaries = store.summaries or {}
    if statistic.pooled not in summaries:
        summaries[statistic.pooled] = statistic.conclude(store.state, None)
    return summaries[statistic.pooled]
