import pytest
import torch
from hypothesis import HealthCheck, settings

from tensormetrics import _kernels
from tensormetrics._inputs import faults

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["tuned", "portable", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    """Run a test on each path. New tensors and metrics land on its device."""
    monkeypatch.setattr(_kernels, "PORTABLE_ONLY", request.param == "portable")
    with torch.device("cuda:0" if request.param == "cuda" else "cpu") as device:
        yield device


@pytest.fixture(params=["tuned", "portable"])
def cpu_path(request, monkeypatch):
    monkeypatch.setattr(_kernels, "PORTABLE_ONLY", request.param == "portable")


@pytest.fixture
def portable(monkeypatch):
    monkeypatch.setattr(_kernels, "PORTABLE_ONLY", True)


@pytest.fixture(params=["imitated", pytest.param("cuda", marks=needs_cuda)])
def deferred(request, monkeypatch, portable):
    """Count bad batches instead of refusing them, as on a GPU."""
    if request.param == "imitated":
        monkeypatch.setattr(faults, "raises_at_once", lambda tensor: False)
    with torch.device("cuda:0" if request.param == "cuda" else "cpu"):
        yield
