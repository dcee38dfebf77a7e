"""A state with its bookkeeping, which the members of a suite share."""

from typing import Any

import torch

from tensormetrics._statistics.base import State, Statistic

EMPTY = "empty"


class Store:
    def __init__(self, statistic: Statistic, state: State | None = None, updates: int = 0) -> None:
        self.statistic = statistic
        self.state = statistic.empty() if state is None else state
        self.updates = updates
        self.was_updated_in_trace = False
        # Stores with the same mark, other than None, are known to hold the same data.
        self.mark: object = EMPTY if state is None else None
        self.summaries: dict[Any, Any] | None = None
        self.is_shared = False  # several metrics hold this store, so one that changes leaves it
        self.is_borrowed = False  # another store may hold its tensors, so a change copies them
        self.needs_regrouping = False

    def count_update(self) -> None:
        self.mark = self.summaries = None
        if torch.compiler.is_compiling():  # reading the count would recompile at every step
            self.was_updated_in_trace = True
        else:
            self.updates += 1

    def replace(self, state: State, borrowed: bool = False) -> None:
        self.state, self.is_borrowed = state, borrowed
        self.mark = self.summaries = None
        if borrowed:
            self.needs_regrouping = True

    def stop_borrowing(self) -> None:
        self.state, self.is_borrowed = self.statistic.copy(self.state), False

    def copy_for(self, statistic: Statistic) -> "Store":
        """Return an unshared store with the same data, on the device of `statistic`."""
        self.mark, self.needs_regrouping = self.mark or object(), True
        copy = Store(statistic, statistic.copy(statistic.place(self.state)), self.updates)
        copy.mark, copy.was_updated_in_trace = self.mark, self.was_updated_in_trace
        return copy
