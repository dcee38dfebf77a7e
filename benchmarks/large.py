"""Time and memory of each way to take an AUC of many rows. Linux only.

Run `python -m benchmarks.large`. It writes its inputs to the temporary folder.
"""

import argparse
import os
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, multiprocessing
from torchmetrics.classification import MulticlassAUROC

import tensormetrics as tm
from benchmarks import data, measure, tables
from benchmarks.traffic import Traffic
from tensormetrics import functional as F

CPU = torch.device("cpu")
_WRITTEN_ROWS = 1_000_000
_BATCH = 4096
_AGREEMENT = 1e-6  # logits are ranked as float32 log-odds


def mapped(folder: Path, rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Write log-probabilities, which are logits and raw scores alike, and map them read-only."""
    paths = folder / "scores.npy", folder / "target.npy"
    scores = np.lib.format.open_memmap(paths[0], "w+", np.float32, (rows, classes))
    target = np.lib.format.open_memmap(paths[1], "w+", np.int64, (rows,))
    for start in range(0, rows, _WRITTEN_ROWS):
        logits, labels = data.multiclass_logits(_WRITTEN_ROWS, classes, start)
        part = slice(start, start + _WRITTEN_ROWS)
        scores[part], target[part] = logits.log_softmax(1).numpy(), labels.numpy()
    os.sync()  # or the writing would go on while the clock runs
    arrays = tuple(np.load(path, mmap_mode="r") for path in paths)
    for array in arrays:
        array.max()  # mapped pages count as memory in use, so they come in before the peak is taken
    return arrays


def ways(scores: np.ndarray, target: np.ndarray) -> Iterator[tuple[str, Callable[[], Any], float]]:
    """Yield each way's name, its call, and how far it may be from the exact value."""

    def batch_by_batch(metric: tm.MAUC) -> torch.Tensor:
        metric.reset()
        for start in range(0, len(target), _BATCH):
            metric.update(scores[start : start + _BATCH], target[start : start + _BATCH])
        return metric.compute()

    classes = scores.shape[1]
    binned = tm.MAUC(classes, input_format="logits", bins=4096)
    yield "`F.mauc`, logits", lambda: F.mauc(scores, target, input_format="logits"), _AGREEMENT
    yield "`MAUC`", lambda: batch_by_batch(tm.MAUC(classes, input_format="raw")), 1e-12
    yield "`MAUC(bins=4096)`, logits", lambda: batch_by_batch(binned), 5e-4


def files(sizes: list[tuple[int, int]]) -> list[dict[str, str]]:
    lines = []
    for rows, classes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            scores, target = mapped(Path(folder), rows, classes)

            def exact(scores: np.ndarray = scores, target: np.ndarray = target) -> torch.Tensor:
                return F.mauc(scores, target, input_format="raw")

            calls, value = {"`F.mauc`": exact}, exact()
            for name, call, tolerance in ways(scores, target) if classes == 20 else ():
                assert abs(call() - value) <= tolerance, name
                calls[name] = call
            calls["`F.mcc`"] = lambda pair=(scores, target): F.mcc(*pair)
            for name, call in calls.items():
                call()
                lines.append(
                    {
                        "way": name,
                        "size": f"{rows:,} x {classes}",
                        "scores": tables.memory(scores.nbytes),
                        "time": tables.duration(measure.seconds(call, budget=2.0)),
                        "peak": tables.memory(measure.peak_bytes(call, CPU)),
                    }
                )
    return lines


def late_calls() -> list[dict[str, str]]:
    """Compare the mean cost of the first 500 calls with that of the 500 up to the 10,000th."""
    batch, lines = data.multiclass(256, 10, 0), []
    for name in ("update", "forward"):
        getattr(tm.MAUC(10), name)(*batch)
        call, clock = getattr(tm.MAUC(10), name), []
        for _ in range(10_001):
            clock.append(time.perf_counter())
            call(*batch)
        first, last = (tables.duration((clock[at + 500] - clock[at]) / 500) for at in (0, 9500))
        lines.append({"256 x 10": f"`MAUC.{name}`", "first calls": first, "10,000th": last})
    return lines


def one_rank(rank: int, folder: str, rows: int, classes: int) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    preds, target = data.multiclass(rows, classes, 0)
    metrics = {
        "`MAUC`": (tm.MAUC(classes), F.mauc, 1e-12),
        "`MAUC(bins=4096)`": (tm.MAUC(classes, bins=4096), F.mauc, 5e-4),
        "torchmetrics' one-vs-rest `AUROC`": (
            MulticlassAUROC(classes, validate_args=False, compute_with_cache=False),
            F.ovr_auc,
            1e-5,
        ),
    }
    lines = []
    for name, (metric, function, tolerance) in metrics.items():
        metric.update(preds[rank::2], target[rank::2])
        with Traffic() as traffic:
            assert abs(metric.compute() - function(preds, target)) <= tolerance, name
        distributed.barrier()
        seconds = statistics.median(timeit.repeat(metric.compute, number=1, repeat=3))
        sent, taken = f"{traffic.bytes / 1e6:.1f} MB", tables.duration(seconds)
        lines.append({f"{rows:,} x {classes}": name, "sent by a rank": sent, "`compute()`": taken})
    if rank == 0:
        print(tables.markdown(lines), flush=True)
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    parser.add_argument("--huge", action="store_true", help="add 100M x 10, which writes 4.8 GB")
    huge = [(10_000_000, 10), (100_000_000, 10)] if parser.parse_args().huge else []
    print(tables.machine(CPU), end="\n\n")
    print(tables.markdown(files([(1_000_000, 20), (10_000_000, 20), *huge])), end="\n\n")
    print(tables.markdown(late_calls()), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(one_rank, (folder, 1_000_000, 20), nprocs=2)


if __name__ == "__main__":
    main()
