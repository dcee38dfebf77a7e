"""Share work among as many plain threads as torch is set to use.

Numba's own parallel mode would start a second OpenMP pool, which aborts forked `DataLoader`
workers and resets torch's thread count.
"""

import functools
import itertools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

_ELEMENTS_PER_TASK = 2**18
_MAX_TASKS = 64
_MAX_PARTIAL_ELEMENTS = 2**23


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_TASKS, thread_name_prefix="tensormetrics")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its threads


def task_count(elements: int) -> int:
    """Return how many tasks to cut a job into.

    That does not depend on the number of threads, so neither does the rounding of a sum.
    """
    tasks = elements // _ELEMENTS_PER_TASK
    return 1 if tasks <= 1 else min(2 * math.isqrt(tasks), _MAX_TASKS)


def run_spans(length: int, tasks: int, work: Callable[[int, int, int], Any]) -> list[Any]:
    """Cut `range(length)` into spans, and return `work(task, start, stop)` for each."""
    tasks = min(tasks, length)
    if tasks <= 1:
        return [work(0, 0, length)]
    results: list[Any] = [None] * tasks
    tickets = itertools.count()

    def drain() -> None:
        while (task := next(tickets)) < tasks:
            results[task] = work(task, length * task // tasks, length * (task + 1) // tasks)

    helpers = [_pool().submit(drain) for _ in range(min(tasks, torch.get_num_threads()) - 1)]
    try:
        drain()
    finally:
        for future in helpers:
            if not future.cancel():
                future.result()
    return results


def add_spans(
    total: Tensor, length: int, elements: int, work: Callable[[Tensor, int, int], bool]
) -> bool:
    """Run `work(partial, start, stop)` on spans; if all succeed, add the partials to `total`."""
    size = total.numel()
    affordable = min(math.isqrt(elements // (4 * size)), _MAX_PARTIAL_ELEMENTS // size)
    tasks = max(1, min(task_count(elements), affordable))
    partials = np.zeros((tasks, size + 16))  # padded, so that threads share no cache line

    def run(task: int, start: int, stop: int) -> bool:
        return work(torch.from_numpy(partials[task]), start, stop)

    if not all(run_spans(length, tasks, run)):
        return False
    # NumPy, because a large torch op would leave its own threads spinning on our cores.
    flat = total.numpy().reshape(-1)
    for partial in partials:
        flat += partial[:size]
    return True
