"""Real gloo processes on loopback."""

import pytest

from tests.processes import run_python


def torchrun(ranks, module, *args, **environment):
    launch = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "torch.distributed.run", *launch, f"--nproc-per-node={ranks}", "-m", module]
    return run_python(*command, *args, CUDA_VISIBLE_DEVICES="", **environment)


@pytest.mark.parametrize("portable", ["0", "1"])
def test_three_ranks(portable):
    assert torchrun(3, "tests.ranks.plain", TENSORMETRICS_PORTABLE=portable).count("passed") == 3


def test_lightning_ddp(tmp_path):
    assert torchrun(2, "tests.ranks.ddp", tmp_path).count("passed") == 2
