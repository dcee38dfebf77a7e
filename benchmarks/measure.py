"""Time and peak memory of one call."""

import ctypes
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

_SAMPLE_SECONDS = 0.005
_SINGLE_SAMPLE_SECONDS = 3.0


def seconds(
    call: Callable[[], object],
    device: torch.device = torch.device("cpu"),
    budget: float = 1.0,
    before: Callable[[], object] | None = None,
) -> float:
    """Return the median time of a warm call, over about `budget` seconds and three samples or more.

    `before` runs ahead of each call, off the clock.
    """

    def sample(calls: int) -> float:
        if before is not None:
            before()
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / calls

    deadline, estimate = time.perf_counter() + budget, sample(1)
    if estimate > _SINGLE_SAMPLE_SECONDS:
        return estimate
    calls, samples = 1 if before else max(1, int(_SAMPLE_SECONDS / estimate)), []
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(sample(calls))
    return statistics.median(samples)


def peak_bytes(call: Callable[[], object], device: torch.device) -> int | None:
    """Return how far a call raises memory use, or None where the system does not tell."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        call()
        return torch.cuda.max_memory_allocated(device) - before
    if sys.platform != "linux":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = process_bytes("VmRSS")
    call()
    return max(0, process_bytes("VmHWM") - before)


def process_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])
