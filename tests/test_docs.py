"""The code in the README and the docs runs, and so does the example."""

import csv
import re

import pytest
import torch

from tests.processes import ROOT, run_python
from tests.table import ROWS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_code_blocks(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join([*python_blocks(page), "print('reached the end')"]), "utf-8")
    assert "reached the end" in run_python(script, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_metric_is_defined():
    text = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    assert [row.key for row in ROWS if f"| `{row.cls.__name__}` | `{row.key}` |" not in text] == []


def test_the_example_logs_each_epoch_and_keeps_the_best_model(tmp_path):
    output = run_python(ROOT / "examples" / "train.py", "--epochs", 4, "--out", tmp_path)
    logged = {}
    for path in tmp_path.glob("*/*/metrics.csv"):
        for line in csv.DictReader(path.read_text().splitlines()):
            for key, value in line.items():
                if key.startswith("val/") and value:
                    logged.setdefault(key, []).append(float(value))
    extras = {"f1", "accuracy", "confusion_matrix", "ovr_auc"}
    for key in {row.key for row in ROWS} - extras:
        assert len(logged[f"val/{key}"]) == 4
        assert f"\n{key} " in output
    (checkpoint,) = tmp_path.glob("digits/*/checkpoints/*.ckpt")
    best = logged["val/mauc"][torch.load(checkpoint)["epoch"]]
    assert best == max(logged["val/mauc"]) > 0.9
