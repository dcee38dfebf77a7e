import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_python(*args, cwd=ROOT, **environment):
    """Run a new interpreter on the tuned path unless told otherwise, and return its output."""
    environment = os.environ | {"TENSORMETRICS_PORTABLE": "0"} | environment
    result = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
