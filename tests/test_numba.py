"""Numba stays out of the way: imports, the cache, threads and forks, in real processes."""

import multiprocessing

import pytest

from tests.processes import run_python

USE = """
import sys, torch, tensormetrics as tm
assert "numba" not in sys.modules
assert tm.Recall(2)([0, 1, 0], [0, 1, 1]) == 0.5
print("numba" in sys.modules)
"""


def test_numba_is_imported_on_first_use_and_its_work_is_cached(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    assert "data saved" in run_python("-c", USE, **environment)
    second = run_python("-c", USE, **environment)
    assert "data loaded" in second
    assert "data saved" not in second


def test_the_switch_selects_the_portable_path():
    assert run_python("-c", USE, TENSORMETRICS_PORTABLE="1").strip() == "False"


def test_no_writable_cache_folder():
    # Numba probes a folder by making a temporary file in it. Permissions would not stop root.
    read_only = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError("read-only file system")
tempfile.TemporaryFile = refuse
"""
    assert run_python("-c", read_only + USE, NUMBA_DEBUG_CACHE="1").strip() == "True"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_workers_and_the_thread_count():
    script = """
import torch
from torch.utils.data import DataLoader
from tensormetrics import functional as F

torch.set_num_threads(3)
preds, target = torch.rand(200_000, 10), torch.arange(200_000) % 10
expected = F.mauc(preds, target)
assert torch.get_num_threads() == 3

def evaluate(_):
    torch.set_num_threads(2)
    return F.mauc(preds, target).item()

loader = DataLoader(range(2), num_workers=2, collate_fn=evaluate, multiprocessing_context="fork")
print(list(loader) == [expected.item()] * 2)
"""
    assert run_python("-c", script).strip() == "True"
