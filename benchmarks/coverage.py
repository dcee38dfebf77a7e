"""Simulate how often 95% intervals hold the truth, and how often equal models are called different.

Run `python -m benchmarks.coverage`. It fails if a rate is outside its bounds.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch

import tensormetrics as tm
from benchmarks.tables import markdown

COVERAGE = 92, 98.5
FALSE_ALARMS = 0, 7
_POPULATION_ROWS = 2_000_000
_LONG_TAIL = [max(8, 300 // rank) for rank in range(1, 31)]


class Scenario(NamedTuple):
    """`draw(rng, times)` gives two equally good models' logits, and the targets."""

    draw: Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray, np.ndarray]]
    report: Callable[..., Any]
    rows: int


def two_models(rng: np.random.Generator, signal: np.ndarray) -> list[np.ndarray]:
    """Add unit noise, half of whose variance the models share."""
    shared, *own = rng.standard_normal((3, *signal.shape), np.float32) / np.float32(2**0.5)
    return [(signal + shared + noise).astype(np.float32) for noise in own]


def classes(sizes: list[int], lead: Any, bias: float = 0) -> Scenario:
    """The true class's logit leads by `lead`. With `bias`, the models favour large classes."""

    def draw(rng: np.random.Generator, times: int) -> tuple[np.ndarray, ...]:
        target = np.repeat(np.arange(len(sizes)), np.multiply(sizes, times))
        signal = np.array(lead) * (target[:, None] == np.arange(len(sizes))) + bias * np.log(sizes)
        return *two_models(rng, signal), target

    return Scenario(draw, tm.multiclass_report, sum(sizes))


def label_sets(rows: int, labels: int, empty: float) -> Scenario:
    def draw(rng: np.random.Generator, times: int) -> tuple[np.ndarray, ...]:
        target = rng.random((rows * times, labels)) < 0.6 / np.arange(1, labels + 1)
        target &= rng.random((rows * times, 1)) > empty
        return *two_models(rng, 3.5 * target - 2.6), target

    return Scenario(draw, tm.multilabel_report, rows)


SCENARIOS = {
    "5 classes of 100": classes([100] * 5, 1.8),
    "400, 60, 15, 8; recall 0.9": classes([400, 60, 15, 8], 2.45),
    "400, 60, 15, 8; recall 0.7": classes([400, 60, 15, 8], 1.5),
    "400, 60, 15, 8; biased": classes([400, 60, 15, 8], 2.5, 0.3),
    "400, 60, 15, 8; rare is hard": classes([400, 60, 15, 8], [3.5, 2.5, 1.5, 1.2]),
    "30 classes of 30": classes([30] * 30, 2.5),
    "30 classes of 300 to 10": classes(_LONG_TAIL, 3.2),
    "300 and 12": classes([300, 12], 1.5),
    "300 x 14 labels; 70% empty": label_sets(300, 14, 0.65),
    "80 x 5 labels; 90% empty": label_sets(80, 5, 0.88),
}


def simulate(name: str, runs: int, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    """Return the percentages of intervals that hold the truth, and of tests that reject."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", tm.AbsentClassWarning)
    (draw, report, rows), rng = SCENARIOS[name], np.random.default_rng(seed)
    population, _, target = draw(rng, _POPULATION_ROWS // rows)
    truth = report(population, target, input_format="logits", ci=None)
    held, rejected = dict.fromkeys(truth, 0), dict.fromkeys(truth, 0)
    for run in range(runs):
        a, b, target = draw(rng, 1)
        for key, estimate in report(a, target, input_format="logits", seed=run).items():
            held[key] += estimate.low <= truth[key].value <= estimate.high
            rejected[key] += tm.compare(key, a, b, target, input_format="logits").p_value < 0.05
    return tuple({key: 100 * n / runs for key, n in counts.items()} for counts in (held, rejected))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the scenarios whose name contains this")
    args = parser.parse_args()
    names = [name for name in SCENARIOS if args.only in name]
    with ProcessPoolExecutor() as pool:
        futures = {name: pool.submit(simulate, name, args.runs, args.seed) for name in names}
    misses = []
    for index, (title, (low, high)) in enumerate([("held", COVERAGE), ("rejected", FALSE_ALARMS)]):
        tables: dict[tuple[str, ...], list[dict[str, str]]] = {}
        for name, future in futures.items():
            rates = future.result()[index]
            row = {f"% {title}": name} | {key: f"{rate:.1f}" for key, rate in rates.items()}
            tables.setdefault(tuple(rates), []).append(row)
            misses += [f"{title}: {k} on {name}" for k, r in rates.items() if not low <= r <= high]
        print(*map(markdown, tables.values()), sep="\n\n", end="\n\n")
    if misses:
        sys.exit("Outside the bounds:\n" + "\n".join(misses))


if __name__ == "__main__":
    main()
