"""Present a `Store` to torchmetrics as ordinary metric state.

This is the one place that overrides the internals of `torchmetrics.Metric`.
"""

import contextlib
import copy
import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.data import dim_zero_cat, dim_zero_sum
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from tensormetrics import _saving
from tensormetrics._statistics.base import Statistic
from tensormetrics._statistics.peers import Peers
from tensormetrics._store import Store

# What `forward` of the base class changes, and fails to restore when a batch is refused.
_FORWARD_FLAGS = ("_to_sync", "_should_unsync", "_enable_grad", "compute_on_cpu", "_is_synced")


class StoredMetric(Metric):
    """A metric whose state lives in a `Store`, and shows as one attribute for each field."""

    _state_names: tuple[str, ...] = ()
    _objects: bool | None = None  # see `Peers`
    _store: Store
    _computed: Any

    def __init__(self, statistic: Statistic, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._statistic = statistic
        statistic.on_cpu = self.compute_on_cpu
        statistic.move(self._device)
        self._store = Store(statistic)
        self._is_extended = not (self._is_ours(self.update) and self._is_ours(self.compute))

        # A collection shares states that have equal names and, after one batch, equal values.
        digest = hashlib.sha256(repr(statistic.settings()).encode()).hexdigest()[:16]
        self._state_names = tuple(f"{field}_{digest}" for field in statistic.fields)
        for name, value in zip(self._state_names, self._store.state, strict=True):
            is_sum = isinstance(value, Tensor)
            self._defaults[name] = value.new_zeros(1).expand(value.shape) if is_sum else []
            self._reductions[name] = dim_zero_sum if is_sum else dim_zero_cat
            self._persistent[name] = False

    def reset(self) -> None:
        """Forget every batch."""
        self._adopt(Store(self._statistic))
        with self._own_state_hidden():
            super().reset()

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the state of a metric with the same settings, or its `metric_state`."""
        self._check_mergeable(incoming_state)
        is_metric = isinstance(incoming_state, Metric)
        self._reduce_states(incoming_state.metric_state if is_metric else incoming_state)  # type: ignore
        self._store.count_update()

    @property
    def metric_state(self) -> dict[str, Any]:
        """The state by name. As in torchmetrics, `update` may change it, and `forward` does not."""
        self._store.state[0].is_lent = True
        return super().metric_state

    @property
    def update_called(self) -> bool:
        return self._store.updates > 0 or self._store.was_updated_in_trace

    @property
    def dtype(self) -> torch.dtype:
        return torch.float64

    def _is_ours(self, method: Any) -> bool:
        """Whether `update` or `compute` does its own bookkeeping, unlike a subclass's."""
        raise NotImplementedError

    # Hot paths write to `__dict__`, as `Module.__setattr__` costs as much as an update.

    def _adopt(self, store: Store) -> None:
        if store is not self._store:
            self._store.needs_regrouping = True
        self.__dict__.update(_store=store, _computed=None)

    def _follow(self, store: Store, leader: "StoredMetric | None" = None) -> None:
        """Take another metric's store, and with `leader` its place in a sync."""
        if store.statistic.reader.device != self._device:
            self._move_to(store.statistic.reader.device)
        self._adopt(store)
        if leader is not None:
            shared = ("_is_synced", "_cache")
            self.__dict__.update({name: leader.__dict__[name] for name in shared})
            if leader._forward_cache is None:
                self.__dict__["_forward_cache"] = None

    def _own_store(self) -> Store:
        """Return a store that may change without changing another metric's."""
        if self._store.is_shared:
            self._adopt(self._store.copy_for(self._statistic))
        self.__dict__["_computed"] = None
        return self._store

    def _check_not_synced(self) -> None:
        if self._is_synced:
            raise TorchMetricsUserError("The metric is synced. Call `unsync()` before adding data.")

    def _check_mergeable(self, incoming: Any) -> None:
        self._check_not_synced()
        if isinstance(incoming, StoredMetric):
            _saving.check_same_settings(self._statistic, incoming._statistic.settings())
            incoming = incoming.metric_state
        if not isinstance(incoming, dict) or self._defaults.keys() - incoming.keys():
            raise ValueError(
                "`incoming_state` must be a tensormetrics metric with the same settings as this "
                "one, or its `metric_state`."
            )

    def _peers(self, wanted: bool) -> Peers | None:
        if not wanted or self._is_synced or not self.distributed_available_fn():
            return None
        gather = self.dist_sync_fn or gather_all_tensors
        return Peers(self.process_group, self._device, gather, self._objects)

    def _general_forward(self, *args: Any, **kwargs: Any) -> Any:
        """Take the base class's slower way, which goes through a subclass's own code."""
        flags = {name: self.__dict__[name] for name in _FORWARD_FLAGS}
        before = self._copy_state_dict() | flags | {"_update_count": self._update_count}
        try:
            return super().forward(*args, **kwargs)
        except BaseException:
            for name, value in before.items():
                setattr(self, name, value)
            raise

    # The store as attributes.

    def __getattr__(self, name: str) -> Any:
        if name in self._state_names:
            return self._store.state[self._state_names.index(name)]
        return self._store.updates if name == "_update_count" else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_computed":
            self.__dict__[name] = value
        elif name == "_update_count":
            if self._state_names and value != self._store.updates:
                self._own_store().updates = value
        elif name in self._state_names:
            self._borrow(self._state_names.index(name), value)
        else:
            super().__setattr__(name, value)

    def _borrow(self, index: int, value: Any) -> None:
        old = self._store.state[index]
        if value is old or _is_cast(old, value):
            return
        if index == 0:
            if value.shape != old.shape or not value.is_contiguous():
                raise ValueError(f"The sums must be contiguous, with shape {tuple(old.shape)}.")
            value.is_lent = True  # its first holder has no other way to know
        store = self._own_store()
        state = (*store.state[:index], value, *store.state[index + 1 :])
        store.replace(self._statistic.place(state), borrowed=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        store = self._store
        self._device = store.state[0].device  # `map_location` may have moved it
        for statistic in (self._statistic, store.statistic):
            statistic.move(self._device)
        store.state, store.summaries = store.statistic.place(store.state), None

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
        return update if self._is_ours(update) else super()._wrap_update(update)

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        return compute if self._is_ours(compute) else super()._wrap_compute(compute)

    def _apply(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> "StoredMetric":
        """Follow a move to another device, but no cast: a bfloat16 counter stalls at 256."""
        with self._own_state_hidden():
            super()._apply(fn)
        if self._device != self._statistic.reader.device:
            self._move_to(self._device)
        return self

    def _move_to(self, device: torch.device) -> None:
        self._device, store = device, self._store
        if store.is_shared and store.statistic is self._statistic:
            store.statistic = copy.deepcopy(self._statistic)  # its other holders stay behind
        self._statistic.move(device)
        has_data = not store.state[0].is_meta
        self._adopt(store.copy_for(self._statistic) if has_data else Store(self._statistic))

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        values = [incoming_state[name] for name in self._state_names]
        merged = self._statistic.merge(self._store.state, self._statistic.unpack(values))
        with self._own_state_hidden():
            super()._reduce_states(incoming_state)
        self._own_store().replace(merged)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        group = process_group or self.process_group
        peers = Peers(group, self._device, dist_sync_fn, self._objects)
        gathered = self._statistic.gather(self._store.state, peers)
        with self._own_state_hidden():
            super()._sync_dist(dist_sync_fn, process_group)
        self._own_store().replace(gathered)

    def _copy_state_dict(self) -> dict[str, Any]:
        with self._own_state_hidden():
            copies = super()._copy_state_dict()
        own = zip(self._state_names, self._statistic.copy(self._store.state), strict=True)
        return copies | dict(own)

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the state as tensors, if `persistent(True)` was called."""
        with self._own_state_hidden():
            result = super().state_dict(destination, prefix, keep_vars)
        if self._persistent[self._state_names[0]]:
            saved = _saving.save(self._statistic, self._store.state)
            result.update({prefix + key: tensor for key, tensor in saved.items()})
        return result

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if saved := _saving.take_entries(self._statistic, state_dict, prefix):
            try:
                self._adopt(self._store_from(saved))
            except ValueError as error:
                errors = args[-1]
                errors.append(f"{prefix[:-1] or type(self).__name__}: {error}")
                return
        with self._own_state_hidden():
            super()._load_from_state_dict(state_dict, prefix, *args)

    def _store_from(self, saved: dict[str, Any]) -> Store:
        if self._device.type == "meta" and isinstance(saved.get("sums"), Tensor):
            self._move_to(saved["sums"].device)  # or the data would vanish
        return Store(self._statistic, _saving.load(self._statistic, saved), updates=1)


def _is_cast(old: Any, new: Any) -> bool:
    """Whether `new` is `old` in another dtype, which wrappers assign when a parent is cast."""
    if isinstance(old, Tensor):
        return new.dtype is not old.dtype
    pairs = list(zip(old, new, strict=False)) if len(old) == len(new) else []
    return all(a.shape == b.shape for a, b in pairs) and any(a.dtype != b.dtype for a, b in pairs)
