"""Count metrics: draw each class's row of the confusion matrix from its Dirichlet posterior."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormetrics._evaluation import Definition
from tensormetrics._formulas.classes import Tally
from tensormetrics._formulas.pairs import Confusion
from tensormetrics._statistics.counts import PairCounts

MAX_DRAWN_MATRIX_CLASSES = 2000
FEW_SAMPLES = 4  # a class with fewer cannot show all of its own variance

_FEWEST_DRAWS, _MOST_DRAWS = 400, 2000
_DRAWN_CELLS = 2**20
_BLOCK_CELLS = 2**16
_PRIOR_CLASSES = 2  # this many classes get Jeffreys' prior in full; more share the same total


class Cells(NamedTuple):
    """Groups of samples that agree in their class and in each model's prediction."""

    true: np.ndarray  # in rising order
    predicted: np.ndarray  # (models, cells)
    weight: np.ndarray
    squares: np.ndarray
    classes: int


def cells_of(counts: Confusion | Tally, squares: Any) -> Cells:
    """A tally does not say where misses went, so they all go to the next class."""
    if isinstance(counts, Confusion):
        true, predicted = cell = counts.matrix.nonzero()
        weight, square = counts.matrix[cell], squares.matrix[cell]
        return Cells(true, predicted[None], weight, square, len(counts.matrix))
    weights, classes = counts.counts[:2].T, len(counts.hits)
    true, missed = cell = weights.nonzero()
    predicted = (true + missed) % classes
    return Cells(true, predicted[None], weights[cell], squares.counts[:2].T[cell], classes)


def draw_values(definitions: Sequence[Definition], cells: Cells, seed: int) -> list[np.ndarray]:
    """Return plausible true values for each definition, with shape (models, draws)."""
    values: list[Any] = [None] * len(definitions)
    for as_matrix in (False, True):
        chosen = [
            index
            for index, definition in enumerate(definitions)
            if isinstance(definition.statistic, PairCounts) == as_matrix
        ]
        if chosen:
            drawn = _draw([definitions[index] for index in chosen], cells, as_matrix, seed)
            for index, row in zip(chosen, drawn, strict=True):
                values[index] = row
    return values


def _draw(definitions: list[Definition], cells: Cells, as_matrix: bool, seed: int) -> np.ndarray:
    size = max(len(cells.true), cells.classes ** (2 if as_matrix else 1))
    draws = min(max(_DRAWN_CELLS // size, _FEWEST_DRAWS), _MOST_DRAWS)
    step, sampler = max(1, _BLOCK_CELLS // size), _Sampler(cells, as_matrix, seed)
    counts = [min(step, draws - done) for done in range(0, draws, step)]
    blocks, mean = [], 0.0
    for sums in map(sampler.posterior, counts):
        blocks.append(_values(definitions, sums, as_matrix))
        mean += sums.sum(1, keepdims=True) / draws
    values = np.concatenate(blocks, -1)
    # A curved formula is biased once in the data, and once more in the draws.
    bias = np.nanmean(values, -1, keepdims=True) - _values(definitions, mean, as_matrix)
    values -= 2 * sampler.shortfall * bias
    if sampler.is_tiny.any():
        blocks = [_values(definitions, sums, as_matrix) for sums in map(sampler.borrowed, counts)]
        noise = np.concatenate(blocks, -1)
        values += sampler.shortfall * (noise - np.nanmean(noise, -1, keepdims=True))
    return values


def _values(definitions: list[Definition], sums: Any, as_matrix: bool) -> np.ndarray:
    summary = Confusion(sums) if as_matrix else Tally(sums)
    return np.stack([definition.formula(summary) for definition in definitions])


class _Sampler:
    """Draws matrices or tallies, with shape (models, draws, C or 3, C).

    Beside the cells that were seen, each class has one for each way that the models can be right
    or not. Those hold the prior.
    """

    def __init__(self, cells: Cells, as_matrix: bool, seed: int) -> None:
        self._cells, self._as_matrix, self._rng = cells, as_matrix, np.random.default_rng(seed)
        present, starts, self._group = np.unique(cells.true, return_index=True, return_inverse=True)
        self._support = np.add.reduceat(cells.weight, starts)
        self._samples = self._support**2 / np.add.reduceat(cells.squares, starts)
        rivals = np.union1d(present, cells.predicted)
        self._rivals = rivals if len(rivals) > 1 else np.arange(cells.classes)
        self._ways = np.array(list(itertools.product([True, False], repeat=len(cells.predicted)))).T
        self._prior_group = np.repeat(np.arange(len(present)), self._ways.shape[1])
        self._prior_true = present[self._prior_group]
        self.is_tiny = self._samples < FEW_SAMPLES
        # The share of Jeffreys' prior that a class does not get. In full, it would bias a mean over
        # many classes, so corrections stand in for what is missing.
        self.shortfall = max(0.0, 1 - _PRIOR_CLASSES / len(present))

    def posterior(self, count: int) -> np.ndarray:
        cells, prior_group = self._cells, self._prior_group
        # Without a prior, the draws' variance has n + 1 samples where an unbiased one has n - 1.
        kept = np.maximum(1 - 2 * self.shortfall / self._samples, 0.5)[self._group]
        prior = np.full(len(prior_group), (1 - self.shortfall) / 2)
        shape = np.concatenate([kept * cells.weight**2 / cells.squares, prior])
        unit = self._support / self._samples
        weight = self._rng.standard_gamma(shape, (count, len(shape)))
        weight *= np.concatenate([cells.squares / cells.weight, unit[prior_group]])
        group = np.concatenate([self._group, prior_group])
        weight *= (self._support / _totals(group, weight, len(unit)))[:, group]
        return self._sums(weight)

    def borrowed(self, count: int) -> np.ndarray:
        """Vary only the tiny classes, by as much as `posterior` cannot, at their pooled rates."""
        cells, in_tiny, n = self._cells, self.is_tiny[self._group], self._samples[self.is_tiny]
        is_way = ((cells.predicted == cells.true)[:, None] == self._ways[..., None]).all(0)
        pooled = is_way @ (in_tiny * cells.weight**2 / cells.squares) + 1 / len(is_way)
        flips = np.rint(n * (n + 2) / (FEW_SAMPLES - n)).astype(np.int64)
        drawn = self._rng.multinomial(flips, pooled / pooled.sum(), (count, len(n)))
        prior = np.zeros((count, len(self.is_tiny), len(pooled)))
        prior[:, self.is_tiny] = drawn * (self._support[self.is_tiny] / flips)[:, None]
        seen = np.broadcast_to(cells.weight * ~in_tiny, (count, len(in_tiny)))
        return self._sums(np.concatenate([seen, prior.reshape(count, -1)], 1))

    def _sums(self, weight: np.ndarray) -> np.ndarray:
        cells, rivals, prior_true = self._cells, self._rivals, self._prior_true
        count, classes, true = len(weight), cells.classes, np.concatenate([cells.true, prior_true])
        away = self._rng.integers(1, len(rivals), (count, len(prior_true)))
        wrong = rivals[(np.searchsorted(rivals, prior_true) + away) % len(rivals)]
        sums = []
        for seen, is_right in zip(cells.predicted, self._ways, strict=True):
            guessed = np.where(np.resize(is_right, len(prior_true)), prior_true, wrong)
            predicted = np.concatenate([np.broadcast_to(seen, (count, len(seen))), guessed], 1)
            if self._as_matrix:
                totals = _totals(true * classes + predicted, weight, classes**2)
            else:
                missed = predicted != true
                totals = _totals(missed * classes + true, weight, 3 * classes)
                totals[:, 2 * classes :] = _totals(predicted, weight * missed, classes)
            sums.append(totals.reshape(count, -1, classes))
        return np.stack(sums)


def _totals(index: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    """Add up each draw's weights by index."""
    flat = index + size * np.arange(len(weight))[:, None]
    return np.bincount(flat.ravel(), weight.ravel(), len(weight) * size).reshape(-1, size)


def interval(draws: np.ndarray, ci: float) -> tuple[float, float, float]:
    """Return the ends of the central interval, and the standard error."""
    draws = draws[~np.isnan(draws)]
    if len(draws) < 2:
        return math.nan, math.nan, math.nan
    low, high = np.quantile(draws, [0.5 - ci / 2, 0.5 + ci / 2]).tolist()
    return low, high, float(draws.std())
