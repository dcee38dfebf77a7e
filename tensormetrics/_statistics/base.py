"""The interface of a statistic."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from tensormetrics._formulas.arrays import Array
from tensormetrics._inputs.arrays import CPU
from tensormetrics._inputs.batch import Batch
from tensormetrics._inputs.faults import FAULT_KINDS, raise_for_counts, raise_if_counted
from tensormetrics._inputs.readers import Reader
from tensormetrics._inputs.sources import Source
from tensormetrics._kernels import is_tuned
from tensormetrics._statistics.peers import Peers

# One value for each of a statistic's fields. The first is always a flat float64 tensor of sums
# that ends in the counts of bad batches; any others are lists of tensors that never change.
State = tuple[Any, ...]


class Statistic(ABC):
    """Turns batches into a state, and a state into the input of a formula. It holds no data."""

    kind: ClassVar[str]
    fields: ClassVar[tuple[str, ...]] = ("sums",)
    is_traceable: ClassVar[bool] = True  # its state has a fixed size
    pooled = False  # an AUC's classes meet all others together, not in pairs
    on_cpu = False  # anything that grows is kept on the CPU

    def __init__(self, reader: Reader, sums: int) -> None:
        self.reader = reader
        self.length = sums + FAULT_KINDS

    def settings(self) -> dict[str, Any]:
        """Return everything that two states must share to be merged."""
        return {"statistic": self.kind, **self.reader.settings()}

    def empty(self) -> State:
        return (self._zeros(),)

    def move(self, device: torch.device) -> None:
        self.reader.move(device)

    @abstractmethod
    def add(self, state: State, batch: Batch) -> None:
        """Add a batch in place, or raise and change nothing."""

    def step(self, state: State, batch: Batch, in_place: bool) -> tuple[State, Any, Tensor]:
        """Return the state with the batch added, the batch's own summary, and its fault counts.

        Only with `in_place` may `state` be used up.
        """
        if not in_place:
            return self.step_with(state, batch, None)
        alone = self.empty()
        self.add(alone, batch)
        total = formula_array(state[0])
        total += formula_array(alone[0])
        return state, self.summarise(alone), alone[0]

    def step_with(
        self, state: State, batch: Batch | None, peers: Peers | None
    ) -> tuple[State, Any, Tensor]:
        """As `step`, but the summary covers the batches of all `peers`."""
        alone = self.empty()
        if batch is not None:
            self.add(alone, batch)
        shown = alone if peers is None else self.gather(alone, peers)
        return self.merge(state, alone), self.summarise(shown), shown[0]

    def take(self, source: Source) -> State:
        """Return the state of a whole set of predictions, raising for a bad value on any device."""
        state = self.empty()
        for batch in source.batches(self.reader):
            self.add(state, batch)
            raise_if_counted(state[0], batch)
        return state

    def summarise_source(self, source: Source) -> Any:
        return self.summarise(self.take(source))

    def merge(self, state: State, other: State) -> State:
        """Return the sum of two states, as a new one."""
        if not torch.compiler.is_compiling() and torch.is_inference_mode_enabled():
            with torch.inference_mode(False):
                return self.merge(state, other)
        return (state[0] + other[0],)

    def copy(self, state: State) -> State:
        return self._zeros().copy_(state[0]), *map(list, state[1:])

    def gather(self, state: State, peers: Peers) -> State:
        """Return the state of all ranks together."""
        return (peers.total(state[0]),)

    @abstractmethod
    def summarise(self, state: State) -> Any:
        """Return what the formulas take, without a host sync."""

    def conclude(self, state: State, peers: Peers | None) -> Any:
        """Summarise all ranks' states, and raise on every rank if one has counted a bad batch."""
        if peers is not None:
            state = self.gather(state, peers)
        self.raise_for_faults(state[0])
        return self.summarise(state)

    def raise_for_faults(self, sums: Tensor) -> None:
        raise_for_counts(sums[-FAULT_KINDS:], self.reader.classes)

    def pack(self, state: State) -> list[Tensor]:
        """Return one new tensor for each field."""
        return [state[0].clone()]

    def unpack(self, values: list[Any]) -> State:
        """Check values that come from outside, and return a state that shares no memory."""
        sums = values[0]
        if not isinstance(sums, Tensor) or sums.shape != (self.length,):
            found = f"shape {tuple(sums.shape)}" if isinstance(sums, Tensor) else repr(type(sums))
            raise ValueError(f"The state's sums must have shape ({self.length},), got {found}.")
        if sums.any():
            check_not_cast(sums)
        return (self._zeros().copy_(sums.detach()),)

    def place(self, state: State) -> State:
        """Return the state on the reader's device, fit to be changed in any autograd mode."""
        sums = state[0]
        if sums.device == self.reader.device and not sums.is_inference():
            return state
        return (self._zeros().copy_(sums), *state[1:])

    def _zeros(self) -> Tensor:
        if not torch.compiler.is_compiling():
            if torch.is_inference_mode_enabled():
                with torch.inference_mode(False):  # or it could not be changed outside that mode
                    return self._zeros()
            if self.reader.device == CPU:  # NumPy is quicker, and maps large ones lazily
                return torch.from_numpy(np.zeros(self.length))
        return torch.zeros(self.length, dtype=torch.float64, device=self.reader.device)


def check_not_cast(sums: Tensor) -> None:
    if sums.dtype is not torch.float64:
        raise ValueError(
            f"The state's sums were cast to {sums.dtype}, which loses data. Keep saved state in "
            "its own dtypes, and call `reset()` on a `Running` wrapper after casting it."
        )


def formula_array(tensor: Tensor) -> Array:
    return tensor.numpy() if is_tuned(tensor) else tensor
