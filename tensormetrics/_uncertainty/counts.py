"""Count metrics: draw each class's row of the confusion matrix from its Dirichlet posterior."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormetrics._evaluation import Definition
from tensormetrics._formulas.classes import Tally
from tensormetrics._formulas.pairs import Confusion
from tensormetrics._statistics.counts import PairCounts

MAX_DRAWN_MATRIX_CLASSES = 2000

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


def cells_of(counts: Confusion | Tally, squares: Confusion | Tally) -> Cells:
    """A tally does not say where misses went, so they all go to the next class."""
    if isinstance(counts, Confusion):
        true, predicted = cell = counts.matrix.nonzero()
        weight, square = counts.matrix[cell], squares[0][cell]
        return Cells(true, predicted[None], weight, square, len(counts.matrix))
    weights, classes = np.stack(counts[:2], 1), len(counts.hits)
    true, missed = cell = weights.nonzero()
    predicted = (true + missed) % classes
    return Cells(true, predicted[None], weights[cell], np.stack(squares[:2], 1)[cell], classes)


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
    blocks, mean = [], 0.0
    for sums in _draw_sums(cells, as_matrix, draws, max(1, _BLOCK_CELLS // size), seed):
        blocks.append(_values(definitions, sums, as_matrix))
        mean += sums.sum(1, keepdims=True) / draws
    values = np.concatenate(blocks, -1)
    # A curved formula is biased once in the data, and once more in the draws.
    bias = np.nanmean(values, -1, keepdims=True) - _values(definitions, mean, as_matrix)
    return values - 2 * _prior_shortfall(cells) * bias


def _prior_shortfall(cells: Cells) -> float:
    """Return the share of Jeffreys' prior that each class does not get.

    In full, it would bias a mean over many classes. Two corrections stand in for what is missing.
    """
    return max(0.0, 1 - _PRIOR_CLASSES / len(np.unique(cells.true)))


def _values(definitions: list[Definition], sums: Any, as_matrix: bool) -> np.ndarray:
    summary = Confusion(sums) if as_matrix else Tally(*np.moveaxis(sums, -2, 0))
    return np.stack([definition.formula(summary) for definition in definitions])


def _draw_sums(
    cells: Cells, as_matrix: bool, draws: int, step: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield blocks of matrices or tallies, with shape (models, draws, C or 3, C)."""
    rng, classes, models = np.random.default_rng(seed), cells.classes, len(cells.predicted)
    present, starts, group = np.unique(cells.true, return_index=True, return_inverse=True)
    support, squares = np.add.reduceat(cells.weight, starts), np.add.reduceat(cells.squares, starts)
    rivals = np.union1d(present, cells.predicted)
    rivals = rivals if len(rivals) > 1 else np.arange(classes)

    # The prior: for each class, a fraction of a sample for each way the models can be right or not.
    is_right = np.array(list(itertools.product([True, False], repeat=models))).T
    ways = is_right.shape[1]
    prior_group = np.repeat(np.arange(len(present)), ways)
    is_right, prior_true = np.tile(is_right, len(present)), present[prior_group]
    shortfall = _prior_shortfall(cells)
    prior = (1 - shortfall) / 2
    # Without a prior, the draws' variance has n + 1 samples where an unbiased one has n - 1.
    kept = np.maximum(1 - 2 * shortfall * squares / support**2, 0.5)[group]
    shape = np.concatenate(
        [kept * cells.weight**2 / cells.squares, np.full(len(prior_true), prior)]
    )
    scale = np.concatenate([cells.squares / cells.weight, (squares / support)[prior_group]])
    group, true = np.concatenate([group, prior_group]), np.concatenate([cells.true, prior_true])

    for done in range(0, draws, step):
        count = min(step, draws - done)
        weight = rng.standard_gamma(shape, (count, len(shape))) * scale
        weight *= (support / _totals(group, weight, len(present)))[:, group]
        away = rng.integers(1, len(rivals), (count, len(prior_true)))
        wrong = rivals[(np.searchsorted(rivals, prior_true) + away) % len(rivals)]
        sums = []
        for seen, right in zip(cells.predicted, is_right, strict=True):
            guessed = np.where(right, prior_true, wrong)
            predicted = np.concatenate([np.broadcast_to(seen, (count, len(seen))), guessed], 1)
            if as_matrix:
                totals = _totals(true * classes + predicted, weight, classes**2)
            else:
                missed = predicted != true
                totals = _totals(missed * classes + true, weight, 3 * classes)
                totals[:, 2 * classes :] = _totals(predicted, weight * missed, classes)
            sums.append(totals.reshape(count, -1, classes))
        yield np.stack(sums)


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
