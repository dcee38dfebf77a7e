"""A collection whose members share one store for each statistic."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from torch import Tensor
from torchmetrics import Metric, MetricCollection

from tensormetrics import _saving
from tensormetrics._inputs.arrays import ArrayLike
from tensormetrics._inputs.batch import LABELS, Batch
from tensormetrics._metric import StatisticMetric, add_batch, compute_together, forward_together
from tensormetrics._statistics.peers import Objection
from tensormetrics._store import Store


class _Group(NamedTuple):
    store: Store
    keys: list[str]
    members: list[StatisticMetric]


class Suite(MetricCollection):
    """A member that is changed on its own, as by Lightning or an outer collection, takes a store
    of its own. Members share again once they are known to hold the same data, as after a reset.
    """

    _modules: dict[str, Any]

    def __init__(
        self, members: dict[str, StatisticMetric], prefix: str | None, postfix: str | None
    ) -> None:
        super().__init__({}, prefix=prefix, postfix=postfix, compute_groups=False)
        self._modules.update(members)  # `add_module` refuses a class name with a dot
        self._natives = members
        self._regroup()

    def update(  # type: ignore[override]
        self, preds: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        """Accumulate a batch, once for each statistic."""
        extra = weight_argument(self._guests, sample_weight)
        for group, batch in self._read(preds, target, sample_weight):
            add_batch(group.store, batch)
        for guest in self._guests.values():
            guest.update(preds, target, **extra)

    def forward(  # type: ignore[override]
        self, preds: ArrayLike, target: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> dict[str, Tensor]:
        """Accumulate a batch, and return the values for that batch alone."""
        extra = weight_argument(self._guests, sample_weight)
        pairs = self._read(preds, target, sample_weight)
        values: dict[str, Any] = {}

        def step(group: _Group, batch: Batch | None) -> None:
            results = forward_together(group.members, batch)
            values.update(zip(group.keys, results, strict=True))

        if pairs and pairs[0][0].members[0].dist_sync_on_step:
            batches = {key: batch for group, batch in pairs for key in group.keys}
            self._in_step_with_ranks(lambda group: step(group, batches[group.keys[0]]))
        else:
            for pair in pairs:
                step(*pair)
        for key, guest in self._guests.items():
            values[key] = guest(preds, target, **extra)
        return self._named(values)

    def compute(self) -> dict[str, Tensor]:
        """Return the values over all batches since the last `reset`, and over all ranks."""
        values: dict[str, Any] = {}
        self._in_step_with_ranks(
            lambda g: values.update(zip(g.keys, compute_together(g.members), strict=True))
        )
        return self._named(values | {key: guest.compute() for key, guest in self._guests.items()})

    def reset(self) -> None:
        """Forget every batch."""
        self._once_for_each_store(lambda key, metric: metric.reset())

    def sync(self, *args: Any, **kwargs: Any) -> None:
        """Replace the state with that of all ranks, as `Metric.sync` does."""
        self._once_for_each_store(lambda key, metric: metric.sync(*args, **kwargs))

    def unsync(self, should_unsync: bool = True) -> None:
        """Return to this rank's own state."""
        self._once_for_each_store(lambda key, metric: metric.unsync(should_unsync))

    def merge_state(self, incoming_state: MetricCollection | Mapping[str, Any]) -> None:
        """Add the state of a suite with the same metrics and settings, or its `metric_state`."""
        theirs: Mapping[str, Any] = {}
        if isinstance(incoming_state, MetricCollection):
            theirs = incoming_state._modules
        elif isinstance(incoming_state, Mapping):
            theirs = {key: incoming_state.get(self._set_name(key)) for key in self._modules}
        if missing := [key for key in self._modules if theirs.get(key) is None]:
            raise ValueError(
                f"`incoming_state` must hold the same metrics, but lacks {missing[0]}."
            )
        groups = self._current_groups()
        for group in groups:
            for key, member in zip(group.keys, group.members, strict=True):
                member._check_mergeable(theirs[key])
        if all(len({_sums_id(theirs[key]) for key in group.keys}) == 1 for group in groups):
            self._once_for_each_store(lambda key, metric: metric.merge_state(theirs[key]))
        else:
            for key, metric in self._modules.items():
                metric.merge_state(theirs[key])

    def plot(self, val: Any = None, ax: Any = None, together: bool = False) -> Any:
        """Plot each metric, or all `together`, as `MetricCollection.plot` does."""
        drawn: Any = super().plot(val, ax, together)
        if together and (legend := drawn[1].get_legend()) is not None:
            for text in legend.get_texts():
                text.set_parse_math(False)  # keys hold class names
        return drawn

    @property
    def compute_groups(self) -> dict[int, list[str]]:
        """The keys of the members that share each statistic."""
        shared = [group.keys for group in self._current_groups()]
        return dict(enumerate([*shared, *([key] for key in self._guests)]))

    def add_module(self, name: str, module: Any) -> None:
        super().add_module(name, module)
        self._regroup()

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._regroup()

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        """Return the members' states. Those that share a store share tensors, to be saved once."""
        result, prefix = super().state_dict(*args, **kwargs), kwargs.get("prefix", "")
        for group in self._current_groups():
            for field in _saving.keys(group.store.statistic):
                names = [name for key in group.keys if (name := f"{prefix}{key}.{field}") in result]
                for name in names[1:]:
                    result[name] = result[names[0]]
        return result

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Load every member or none."""
        saved = {
            key: _saving.take_entries(member._statistic, state_dict, f"{prefix}{key}.")
            for key, member in self._present_natives()
        }
        errors = args[-1]
        if lacking := self._lacking(saved):
            errors.append(f"{prefix}{lacking[0]}: The state is of a suite without this metric.")
            return
        loaded: dict[Any, Store] = {}
        stores = {}
        for key, entries in saved.items():
            member = self._natives[key]
            identity = member._state_names, *map(_memory_id, entries.values())
            try:
                if entries and identity not in loaded:
                    loaded[identity] = member._store_from(entries)
                    loaded[identity].mark = object()
            except ValueError as error:
                errors.append(f"{prefix}{key}: {error}")
                return
            if entries:
                stores[key] = loaded[identity]
        for key, store in stores.items():
            self._natives[key]._follow(store)
        self._regroup()
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _lacking(self, saved: dict[str, dict[str, Any]]) -> list[str]:
        """Return the members that a state leaves out, unless they were set not to persist."""
        kept = [key for key in saved if any(self._natives[key]._persistent.values())] or saved
        return [key for key in kept if not saved[key]] if any(saved.values()) else []

    def _read(
        self, preds: ArrayLike, target: ArrayLike, weight: ArrayLike | None
    ) -> list[tuple[_Group, Batch | None]]:
        """Pair each group with its batch, the strictest first: then a refusal changes nothing."""
        pairs = []
        for group in self._current_groups():
            batch = group.members[0]._read(preds, target, weight)
            pairs.append((group, batch))
        if len(pairs) > 1 and batch is not None and batch.rule.form == LABELS:
            pairs.reverse()  # an AUC would take any integers as scores
        return pairs

    def _named(self, values: dict[str, Any]) -> dict[str, Tensor]:
        prefix, postfix = self.prefix or "", self.postfix or ""
        named = {key: values[key] for key in self._modules}
        for key in self._guests:
            if isinstance(named[key], dict):
                named.update(named.pop(key))
        return (
            {prefix + key + postfix: v for key, v in named.items()} if prefix or postfix else named
        )

    def _once_for_each_store(self, action: Callable[[str, Any], object]) -> None:
        def lead(group: _Group) -> None:
            store, keys, (leader, *followers) = group
            store.is_shared = False
            action(keys[0], leader)
            for member in followers:
                member._follow(leader._store, leader)

        try:
            self._in_step_with_ranks(lead)
            for key, guest in self._guests.items():
                action(key, guest)
        finally:
            self._regroup()

    def _in_step_with_ranks(self, action: Callable[[_Group], object]) -> None:
        """Act on each group, in such a way that all ranks make the same collective calls.

        Members that share a store here may be apart on a rank with another history. That rank
        objects in the first sum, and then every rank takes those members one by one.
        """
        by_statistic: dict[tuple[str, ...], list[_Group]] = {}
        for group in self._current_groups():
            by_statistic.setdefault(group.members[0]._state_names, []).append(group)
        for groups in by_statistic.values():
            leader = groups[0].members[0].__dict__
            try:
                leader["_objects"] = len(groups) > 1
                for group in groups:
                    action(group)
            except Objection:
                leader["_objects"], groups[0].store.is_shared = None, len(groups[0].keys) > 1
                for key in sorted(key for group in groups for key in group.keys):
                    action(_Group(self._natives[key]._own_store(), [key], [self._natives[key]]))
            finally:
                leader["_objects"] = None

    def _current_groups(self) -> list[_Group]:
        for group in self._shared:
            if group.store.needs_regrouping:
                self._regroup()
                break
        return self._shared

    def _present_natives(self) -> Iterator[tuple[str, StatisticMetric]]:
        return ((k, m) for k, m in self._natives.items() if self._modules.get(k) is m)

    def _regroup(self) -> None:
        natives = dict(self._present_natives())
        groups: dict[Any, _Group] = {}
        # AUCs check the most, and a ranking by pairs serves one-vs-rest too.
        for key in sorted(natives, key=lambda key: _precedence(natives[key])):
            member, store = natives[key], natives[key]._store
            identity = member._state_names, member.device, store.mark or id(store)
            group = groups.setdefault(identity, _Group(store, [], []))
            member._adopt(group.store)
            group.keys.append(key)
            group.members.append(member)
        for store, keys, _ in groups.values():
            if store.is_borrowed:
                store.stop_borrowing()
            store.is_shared, store.needs_regrouping = len(keys) > 1, False
        self._shared = list(groups.values())
        self._guests = {key: m for key, m in self._modules.items() if key not in natives}


def _precedence(member: StatisticMetric) -> tuple[bool, bool]:
    return not member._statistic.reader.ranks_scores, member._statistic.pooled


def weight_argument(metrics: Mapping[str, Metric], weight: ArrayLike | None) -> dict[str, Any]:
    """Refuse weights that some of `metrics` would drop, as a plain collection lets them."""
    if weight is None:
        return {}
    for key, metric in metrics.items():
        if not metric._filter_kwargs(sample_weight=weight):
            raise TypeError(f"{key} takes no `sample_weight`. Keep it apart from weighted metrics.")
    return {"sample_weight": weight}


def _sums_id(metric: Any) -> int:
    return id(next(iter((metric if isinstance(metric, dict) else metric.metric_state).values())))


def _memory_id(value: Any) -> Any:
    return (value.data_ptr(), value.shape, value.dtype) if isinstance(value, Tensor) else id(value)
