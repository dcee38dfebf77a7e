"""State saved in each released format keeps loading. The files must never be made again."""

from pathlib import Path

import pytest
import torch

import tensormetrics as tm
from tensormetrics._saving import FORMAT_VERSION
from tensormetrics.lightning import MetricsCallback
from tests.table import assert_close


def every_statistic():
    """Each file holds `values` and `state` of this, and the `state_key` of a callback."""
    return torch.nn.ModuleDict(
        {
            "classes": tm.MulticlassMetrics(3, ignore_index=-1),
            "binned": tm.MulticlassMetrics(3, metrics=["mauc", "ovr_auc"], bins=64),
            "binary": tm.MulticlassMetrics(2, input_format="logits", threshold=0.25),
            "labels": tm.MultilabelMetrics(3, per_class=True, threshold=[0.25, 0.5, 0.75]),
        }
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_formats_load_whole(version, cpu_path):
    saved = torch.load(Path(__file__).parent / "saved" / f"format_{version}.pt", weights_only=True)
    suites = every_statistic()
    suites.load_state_dict(saved["state"])
    assert_close({name: suite.compute() for name, suite in suites.items()}, saved["values"])
    assert MetricsCallback(suites["classes"], stages="train").state_key == saved["state_key"]


def test_binned_state_keeps_its_grid():
    saved = torch.load(Path(__file__).parent / "saved" / "format_1.pt", weights_only=True)
    suite = every_statistic()["binned"]
    suite.persistent(True)
    suite.update(*saved["batch"])
    assert_close(suite.state_dict()["mauc.sums"], saved["state"]["binned.mauc.sums"])
