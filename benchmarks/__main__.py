"""Time each job beside the peers, after checking that the answers agree."""

import argparse
import logging
import warnings
from pathlib import Path

import torch

from benchmarks import chart, sweep, tables
from benchmarks.jobs import JOBS
from benchmarks.runner import run_job


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument("--sweep", action="store_true", help="run many other shapes and forms")
    parser.add_argument("--only", default="", help="run the jobs whose name contains this")
    parser.add_argument(
        "--threads",
        type=int,
        default=torch.get_num_threads(),
        help="torch's",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the inputs")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this file")
    args = parser.parse_args()
    if args.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    jobs = [job for job in (sweep.jobs() if args.sweep else JOBS) if args.only in job.name]
    if not jobs:
        parser.error(f"no job has {args.only!r} in its name")

    torch.set_num_threads(args.threads)
    warnings.simplefilter("ignore")  # small batches lack classes, and every library says so
    logging.disable(logging.WARNING)
    print(tables.machine(args.device), end="\n\n")
    results = []
    for job in jobs:
        results.append(run_job(job, args.device, args.seed, 0.15 if args.sweep else 1.0))
        print(tables.details(results[-1]), flush=True)
    if args.sweep:
        results.sort(key=lambda result: result.ratio or 0)
    print(f"\n{tables.summary(results)}")
    if args.chart:
        chart.draw(results, args.chart)


if __name__ == "__main__":
    main()
