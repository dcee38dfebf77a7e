"""Draw each job's ratio to the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.runner import Result


def draw(results: list[Result], path: Path) -> None:
    results = [result for result in results if result.ratio]
    names = [f"{result.job.name}, {tables.size(result)}" for result in results]
    figure = Figure((8, 1 + 0.27 * len(results)), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, [result.ratio - 1 for result in results], left=1, color="#9cc3e6")
    ax.plot([result.job.target for result in results], names, "k|", markersize=11, label="target")
    ax.secondary_yaxis("right").set_yticks(range(len(names)), [f"{r.ratio:.1f}x" for r in results])
    ax.set(xscale="log", xlabel="times faster than the fastest peer", ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.legend(frameon=False)
    figure.savefig(path, dpi=90)
