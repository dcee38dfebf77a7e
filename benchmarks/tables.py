"""Print results as Markdown."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

import torch
from tabulate import tabulate

from benchmarks.runner import Result

_PACKAGES = (
    *("tensormetrics", "torch", "numpy", "numba", "torchmetrics", "torcheval"),
    *("pytorch-ignite", "scikit-learn", "imbalanced-learn", "scors"),
)


def machine(device: torch.device) -> str:
    hardware = f"{_processor()}, {os.cpu_count()} cores, {torch.get_num_threads()} threads"
    hardware += f", {torch.backends.cpu.get_cpu_capability()}"
    if device.type == "cuda":
        hardware = f"{torch.cuda.get_device_name(device)}; {hardware}"
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return f"{hardware}; {platform.system()}\nPython {platform.python_version()}, {versions}"


def details(result: Result) -> str:
    timings = {"tensormetrics": result.ours, **result.peers}
    lines = [f"{result.job.name}, {size(result)}"]
    for name, (seconds, peak) in timings.items():
        lines.append(f"  {name}: {duration(seconds)}, {memory(peak)}".removesuffix(", "))
    lines += [f"  {name}: skipped, {reason}" for name, reason in result.skipped.items()]
    return "\n".join(lines)


def summary(results: list[Result]) -> str:
    rows = []
    for result in results:
        peer = result.peers.get(result.fastest_peer or "")
        rows.append(
            {
                "job": result.job.name,
                "size": size(result),
                "ours": duration(result.ours.seconds),
                "fastest peer": result.fastest_peer or "all skipped",
                "its time": duration(peer and peer.seconds),
                "ratio": f"{result.ratio:.1f}x" if result.ratio else "",
                "target": f"{result.job.target:g}x",
                "one read": duration(result.read_seconds),
                "our peak": memory(result.ours.peak_bytes),
                "its peak": memory(peer and peer.peak_bytes),
            }
        )
    return markdown(rows)


def markdown(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)


def size(result: Result) -> str:
    return f"{result.job.rows:,} x {result.job.width:,}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:,.{1 if value < 100 else 0}f} {unit}"


def memory(size: int | None) -> str:
    return "" if size is None else f"{size / 1e6:,.0f} MB"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.processor()
