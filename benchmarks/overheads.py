"""What the package costs beside its own parts: suites, logits, the callback, import and compiling.

Run `python -m benchmarks.overheads`.
"""

import compileall
import functools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from typing import Any

import lightning as L
import torch
from torch.utils.data import DataLoader

import tensormetrics as tm
from benchmarks import data, measure, tables, workflows
from tensormetrics import functional as F
from tensormetrics.lightning import MetricsCallback

_STEPS = 2000
_TIMED_SCRIPT = """
import time, torch, torchmetrics
scores, target = torch.rand(256, 10), torch.arange(256) % 10
sets = (scores > 0.5).long()
{setup}
start = time.perf_counter()
{statement}
print(time.perf_counter() - start)
"""
_FIRST_CALLS = {
    "MCC": "tm.functional.mcc(scores, target)",
    "sample F1": "tm.functional.sample_f1(scores, sets)",
    "MAUC": "tm.functional.mauc(scores, target)",
    "MAUC from logits": "tm.functional.mauc(scores, target, input_format='logits')",
    "whole suite, logits": "tm.MulticlassMetrics(10, input_format='logits')(scores, target)",
}


def ratio(name: str, call: Any, base_name: str, *base: Any) -> dict[str, str]:
    for each in (call, *base):
        each()
    ours, theirs = measure.seconds(call), sum(map(measure.seconds, base))
    return {
        "call": name,
        "time": tables.duration(ours),
        "beside": base_name,
        "its time": tables.duration(theirs),
        "ratio": f"{ours / theirs:.2f}",
    }


def fresh_updates(metric: Any, batch: Any) -> Any:
    def call() -> None:
        metric.reset()  # or stored scores would fill the memory
        for _ in range(20):
            metric.update(*batch)

    return call


def suites() -> Iterator[dict[str, str]]:
    for rows, width in [(256, 10), (100_000, 10)]:
        batch, sets = data.multiclass(rows, width, 0), data.multilabel(rows, width, 0)
        whole, *parts = (
            fresh_updates(cls(width), batch)
            for cls in (tm.MulticlassMetrics, tm.MCC, tm.MMCC, tm.MAUC)
        )
        size = f"{rows:,} x {width}"
        yield ratio(f"20 multiclass suite updates, {size}", whole, "MCC, MMCC and MAUC", *parts)
        whole, part = (
            functools.partial(cls(width).update, *sets)
            for cls in (tm.MultilabelMetrics, tm.SampleF1)
        )
        yield ratio(f"multilabel suite update, {size}", whole, "sample F1", part)


def logits() -> Iterator[dict[str, str]]:
    for rows, classes in [(256, 10), (1_000_000, 10), (200_000, 100), (50_000, 1000)]:
        scores, target = data.multiclass_logits(rows, classes, 0)
        from_logits = functools.partial(F.mauc, scores, target, input_format="logits")
        from_probs = functools.partial(F.mauc, scores.softmax(1), target)
        assert abs(from_logits() - from_probs()) < 1e-6
        name = f"MAUC from logits, {rows:,} x {classes:,}"
        yield ratio(name, from_logits, "from probabilities", from_probs)


class Idle(L.LightningModule):
    def __init__(self, metrics: Any = None) -> None:
        super().__init__()
        self.metrics = metrics

    def validation_step(self, batch: Any) -> dict[str, Any]:
        if self.metrics is not None:
            self.metrics.update(*batch)
            self.log_dict(self.metrics, batch_size=1)
        return {"preds": batch[0], "target": batch[1]}


def lightning_steps() -> Iterator[dict[str, str]]:
    loader = DataLoader([data.multiclass(256, 10, 0)] * _STEPS, batch_size=None)
    three = tm.MulticlassMetrics(10, metrics=["precision", "recall", "mcc"])
    setups = {
        "no metrics": (Idle(), []),
        "callback: precision, recall, MCC": (Idle(), [MetricsCallback(three)]),
        "callback: all eight": (Idle(), [MetricsCallback(tm.MulticlassMetrics(10))]),
        "torchmetrics with `log_dict`: precision, recall, MCC": (
            Idle(workflows.three_counts(10)),
            [],
        ),
    }
    samples: dict[str, list[float]] = {name: [] for name in setups}
    for _ in range(5):
        for name, (model, callbacks) in setups.items():
            quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
            trainer = L.Trainer(accelerator="cpu", callbacks=callbacks, **quiet)
            start = time.perf_counter()
            trainer.validate(model, loader, verbose=False)
            samples[name].append((time.perf_counter() - start) / _STEPS)
    for name, times in samples.items():
        yield {"Lightning, 256 x 10": name, "a step": tables.duration(statistics.median(times))}


def in_new_process(setup: str, statement: str, cache: str) -> float:
    script = _TIMED_SCRIPT.format(setup=setup, statement=statement)
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def start_up() -> Iterator[dict[str, str]]:
    compileall.compile_dir(tm.__path__[0], quiet=1)  # as pip does, except for an editable install
    calls = {"import, after torchmetrics": ("", "import tensormetrics")}
    calls |= {name: ("import tensormetrics as tm", call) for name, call in _FIRST_CALLS.items()}
    for name, script in calls.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (tables.duration(in_new_process(*script, cache)) for _ in range(2))
        yield {"first call": name, "empty cache": cold, "filled cache": warm}


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(tables.machine(torch.device("cpu")), end="\n\n")
    for lines in ([*suites(), *logits()], lightning_steps(), start_up()):
        print(tables.markdown(list(lines)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
