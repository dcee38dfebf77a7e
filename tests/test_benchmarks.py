"""The benchmark's checks work. Nothing here is timed."""

import pytest
import torch

from benchmarks import contenders, data, measure, tables
from benchmarks.jobs import Job
from benchmarks.runner import run_job

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_timing(monkeypatch):
    monkeypatch.setattr(measure, "seconds", lambda *args: 1.0)


def job_with(**peers):
    return Job("MCC forward", data.multiclass, 50, 3, contenders.our_mcc, peers)


def test_a_missing_peer_is_reported_as_skipped():
    def missing(preds, target):
        import not_installed  # noqa: F401

    result = run_job(job_with(gone=missing, sklearn=contenders.sklearn_mcc), CPU, 0)
    assert "gone: skipped, not_installed is not installed" in tables.details(result)
    assert "1.0x" in tables.summary([result])


def test_a_different_answer_stops_the_run():
    with pytest.raises(AssertionError, match="MCC forward, wrong"):
        run_job(job_with(wrong=contenders.sklearn_recall), CPU, 0)
