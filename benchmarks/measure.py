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

_BUDGET_SECONDS = 1.0
_SAMPLE_SECONDS = 0.005


def seconds(call: Callable[[], object], device: torch.device) -> float:
    """Return the median time of a warm call, over about a second and at least three samples."""

    def sample(calls: int) -> float:
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / calls

    estimate = sample(1)
    if estimate > 3 * _BUDGET_SECONDS:
        return estimate
    calls = max(1, int(_SAMPLE_SECONDS / estimate))
    samples = max(3, int(_BUDGET_SECONDS / (calls * estimate)))
    return statistics.median(sample(calls) for _ in range(samples))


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
