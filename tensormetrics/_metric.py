"""The base of every metric class, and the one place that touches torchmetrics' internals."""

import contextlib
import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.data import dim_zero_cat, dim_zero_sum
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from tensormetrics import _saving
from tensormetrics._evaluation import Definition, batch_values, quiet_arithmetic, warn_absent
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.batch import Batch
from tensormetrics._statistics.base import State
from tensormetrics._statistics.peers import Peers
from tensormetrics._statistics.scores import Scores


class StatisticMetric(Metric):
    """A metric that accumulates a statistic and applies a formula to it."""

    is_differentiable = False
    higher_is_better: bool | None = True
    full_state_update = False
    plot_lower_bound: float | None = 0.0
    plot_upper_bound: float | None = 1.0

    _state_names: tuple[str, ...] = ()
    _state: State
    _computed: Any
    _state_is_shared: bool  # another metric may hold it too, so it is copied before a change
    _updated_while_tracing: bool

    def __init__(self, definition: Definition, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._definition, self._statistic = definition, definition.statistic
        self._keeps_scores = isinstance(self._statistic, Scores)
        if isinstance(self._statistic, Scores):
            self._statistic.on_cpu = self.compute_on_cpu
        self._is_extended = not (_is_ours(self.update) and _is_ours(self.compute))
        self._warned_about: list[int] = []
        self._statistic.reader.move(self._device)
        self._restart()
        self._register_state()

    def update(
        self, preds: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        """Accumulate a batch."""
        if self._keeps_scores and torch.compiler.is_compiling():
            return _untraced(StatisticMetric.update, self, preds, target, sample_weight)
        batch = self._read(preds, target, sample_weight)
        if batch is not None:
            if self._state_is_shared:
                self._set_state(self._copy_of(self._state))
            self._statistic.add(self._state, batch)
        self._count_update()

    def forward(
        self,
        preds: ArrayLike,
        target: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """Accumulate a batch, and return the value for that batch alone."""
        if self._is_extended:  # only the base class's slower way goes through a subclass's code
            if sample_weight is not None:
                kwargs["sample_weight"] = sample_weight
            return super().forward(preds, target, **kwargs)
        if kwargs:
            raise TypeError(f"Unexpected keyword arguments: {', '.join(kwargs)}.")
        return forward_together([self], self._read(preds, target, sample_weight))[0]

    def compute(self) -> Tensor:
        """Return the value over all batches since the last `reset`, and over all ranks."""
        return compute_together([self])[0]

    def reset(self) -> None:
        """Forget every batch."""
        with self._own_state_hidden():
            super().reset()
        self._restart()

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the state of a metric with the same settings, or its `metric_state`."""
        self._check_not_synced()
        if isinstance(incoming_state, StatisticMetric):
            _saving.check_same_settings(self._statistic, incoming_state._statistic.settings())
            incoming_state = incoming_state.metric_state
        if not isinstance(incoming_state, dict) or self._defaults.keys() - incoming_state.keys():
            raise ValueError(
                "`incoming_state` must be a tensormetrics metric with the same settings as this "
                "one, or its `metric_state`."
            )
        self._reduce_states(incoming_state)
        self._count_update()

    def plot(self, val: Tensor | Sequence[Tensor] | None = None, ax: Any = None) -> Any:
        """Plot one value or a series with matplotlib, and return the figure and the axes."""
        return self._plot(val, ax)

    @property
    def update_called(self) -> bool:
        return self._update_count > 0 or self._updated_while_tracing

    @property
    def dtype(self) -> torch.dtype:
        return torch.float64

    def extra_repr(self) -> str:
        reader = self._statistic.reader
        return f"{reader.size_name}={reader.size}"

    # Accumulating. These write to `__dict__`, as `Module.__setattr__` costs as much as an update.

    def _read(self, preds: ArrayLike, target: ArrayLike, weight: ArrayLike | None) -> Batch | None:
        if self._is_synced:
            self._check_not_synced()
        return self._statistic.reader.read(preds, target, weight)

    def _count_update(self) -> None:
        attributes = self.__dict__
        attributes["_computed"] = None
        if torch.compiler.is_compiling():  # reading the count would recompile at every step
            attributes["_updated_while_tracing"] = True
        else:
            attributes["_update_count"] += 1

    def _set_state(self, state: State, shared: bool = False) -> None:
        attributes = self.__dict__
        attributes["_state"], attributes["_state_is_shared"] = state, shared
        attributes["_computed"] = None

    def _restart(self) -> None:
        self._set_state(self._statistic.empty())
        self._updated_while_tracing = False

    def _copy_of(self, state: State) -> State:
        return self._statistic.absorb(self._statistic.empty(), state)

    def _check_not_synced(self) -> None:
        if self._is_synced:
            raise TorchMetricsUserError("The metric is synced. Call `unsync()` before adding data.")

    def _peers(self, wanted: bool) -> Peers | None:
        if not wanted or self._is_synced or not self.distributed_available_fn():
            return None
        return Peers(self.process_group, self._device, self.dist_sync_fn or gather_all_tensors)

    # The state as torchmetrics sees it: one attribute for each field.

    def _register_state(self) -> None:
        # A collection shares states that have equal names and, after one batch, equal values.
        digest = hashlib.sha256(repr(self._statistic.settings()).encode()).hexdigest()[:16]
        self._state_names = tuple(f"{field}_{digest}" for field in self._statistic.fields)
        for name, value in zip(self._state_names, self._state, strict=True):
            is_sum = isinstance(value, Tensor)
            self._defaults[name] = value.new_zeros(1).expand(value.shape) if is_sum else []
            self._reductions[name] = dim_zero_sum if is_sum else dim_zero_cat
            self._persistent[name] = False

    def __getattr__(self, name: str) -> Any:
        if name in self._state_names:
            return self._state[self._state_names.index(name)]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._state_names:
            return super().__setattr__(name, value)
        state = list(self._state)
        index = self._state_names.index(name)
        if value is state[index] or _is_cast(state[index], value):
            return None
        if index == 0 and (value.shape != state[0].shape or not value.is_contiguous()):
            raise ValueError(f"`{name}` must be contiguous, with shape {tuple(state[0].shape)}.")
        state[index] = value
        return self._set_state(self._statistic.place(tuple(state)), shared=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._device = self._state[0].device  # `map_location` may have moved it
        self._follow_device()

    def __hash__(self) -> int:
        return id(self)

    @contextlib.contextmanager
    def _own_state_hidden(self) -> Iterator[None]:
        """Let the base class handle only the states that a subclass has added."""
        tables = {table: self.__dict__[table] for table in ("_defaults", "_reductions")}
        others = {
            table: {name: item for name, item in items.items() if name not in self._state_names}
            for table, items in tables.items()
        }
        self.__dict__.update(others)
        try:
            yield
        finally:
            for table, items in tables.items():
                items.update(others[table])
            self.__dict__.update(tables)

    # Overrides of the base class's internals.

    def _wrap_update(self, update: Callable[..., Any]) -> Callable[..., Any]:
        return update if _is_ours(update) else super()._wrap_update(update)

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        return compute if _is_ours(compute) else super()._wrap_compute(compute)

    def _apply(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> "StatisticMetric":
        """Follow a move to another device, but no cast: a bfloat16 counter stalls at 256."""
        with self._own_state_hidden():
            super()._apply(fn)
        self._follow_device()
        return self

    def _follow_device(self) -> None:
        statistic = self._statistic
        statistic.reader.move(self._device)
        self._computed = None
        if self._state[0].is_meta and self._device.type != "meta":
            self._restart()
        elif (placed := statistic.place(self._state)) is not self._state:
            self._set_state(self._copy_of(placed))

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        values = [incoming_state[name] for name in self._state_names]
        merged = self._statistic.absorb(self._statistic.unpack(values), self._state)
        with self._own_state_hidden():
            super()._reduce_states(incoming_state)
        self._set_state(merged)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        peers = Peers(process_group or self.process_group, self._device, dist_sync_fn)
        gathered = self._statistic.gather(self._state, peers)
        with self._own_state_hidden():
            super()._sync_dist(dist_sync_fn, process_group)
        self._set_state(gathered)

    def _copy_state_dict(self) -> dict[str, Any]:
        with self._own_state_hidden():
            copies = super()._copy_state_dict()
        return copies | dict(zip(self._state_names, self._copy_of(self._state), strict=True))

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the state as tensors, if `persistent(True)` was called."""
        with self._own_state_hidden():
            result = super().state_dict(destination, prefix, keep_vars)
        if self._persistent[self._state_names[0]]:
            saved = _saving.save(self._statistic, self._state)
            result.update({prefix + key: tensor for key, tensor in saved.items()})
        return result

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        keys = [key for key in _saving.keys(self._statistic) if prefix + key in state_dict]
        saved = {key: state_dict.pop(prefix + key) for key in keys}
        if saved:
            try:
                self._set_state(_saving.load(self._statistic, saved))
                self._count_update()
            except ValueError as error:
                errors = args[-1]
                errors.append(f"{prefix[:-1] or type(self).__name__}: {error}")
                return
        with self._own_state_hidden():
            super()._load_from_state_dict(state_dict, prefix, *args)


def forward_together(metrics: Sequence[StatisticMetric], batch: Batch | None) -> list[Tensor]:
    """Add a batch to metrics that hold the same state, and return their values for it."""
    first = metrics[0]
    statistic = first._statistic
    if first._keeps_scores and torch.compiler.is_compiling():
        return _untraced(forward_together, metrics, batch)
    state = statistic.empty()
    if batch is not None:
        statistic.add(state, batch)
    peers = first._peers(first.dist_sync_on_step)
    shown = state if peers is None else statistic.gather(state, peers)
    values = batch_values([metric._definition for metric in metrics], shown)

    # A new state, because a collection calls `forward` on each member that shares the old one.
    state = statistic.absorb(state, first._state)
    for metric, value in zip(metrics, values, strict=True):
        metric._set_state(state, shared=len(metrics) > 1)
        metric._count_update()
        metric.__dict__["_forward_cache"] = value
    return values


def compute_together(metrics: Sequence[StatisticMetric]) -> list[Tensor]:
    """Return the values of metrics that hold the same state, syncing and ranking it once."""
    first = metrics[0]
    if torch.compiler.is_compiling():
        return _untraced(compute_together, metrics)
    peers = first._peers(first._to_sync)
    # Counts are quicker to evaluate than to track, and a rank with a cached value would leave the
    # others waiting.
    caches = first._keeps_scores and first.compute_with_cache and peers is None
    caches = caches and not first._is_extended
    if caches and all(metric._computed is not None for metric in metrics):
        return [metric._computed.clone() for metric in metrics]
    if peers is None and not (first.update_called or first._is_synced or first._state_is_shared):
        name = type(first).__name__
        warnings.warn(f"`{name}.compute()` was called before `update()`.", stacklevel=3)

    with quiet_arithmetic():
        summary = first._statistic.conclude(first._state, peers)
        values = [metric._definition.value(summary) for metric in metrics]
    for metric, value in zip(metrics, values, strict=True):
        absent = metric._definition.absent_classes(summary)
        # The base class's `forward` comes through here with gradients on, and must not warn.
        if absent and absent != metric._warned_about and not metric._enable_grad:
            metric._warned_about = absent
            warn_absent(type(metric).__name__, absent, stacklevel=3)
        if caches:
            metric._computed = value.clone()
    return values


def _untraced(function: Callable[..., Any], *args: Any) -> Any:
    # Not a decorator, which would import the compiler along with this package.
    return torch.compiler.disable(function)(*args)


def _is_ours(method: Any) -> bool:
    return getattr(method, "__func__", None) in (StatisticMetric.update, StatisticMetric.compute)


def _is_cast(old: Any, new: Any) -> bool:
    """Whether `new` is `old` in another dtype, which wrappers assign when a parent is cast."""
    if isinstance(old, Tensor):
        return new.dtype is not old.dtype
    pairs = list(zip(old, new, strict=False)) if len(old) == len(new) else []
    return all(a.shape == b.shape for a, b in pairs) and any(a.dtype != b.dtype for a, b in pairs)
