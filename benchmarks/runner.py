"""Check the answers to a job, then time it."""

from typing import Any, NamedTuple

import torch

from benchmarks import measure
from benchmarks.contenders import Run
from benchmarks.jobs import CPU_ONLY_PEERS, Job

LARGE_ROWS = 10_000


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int | None


class Result(NamedTuple):
    job: Job
    ours: Timing
    peers: dict[str, Timing]
    skipped: dict[str, str]
    read_seconds: float | None

    @property
    def fastest_peer(self) -> str | None:
        return min(self.peers, key=lambda name: self.peers[name].seconds, default=None)

    @property
    def ratio(self) -> float | None:
        peer = self.fastest_peer
        return None if peer is None else self.peers[peer].seconds / self.ours.seconds


def run_job(job: Job, device: torch.device, seed: int, budget: float = 1.0) -> Result:
    is_large = job.rows >= LARGE_ROWS
    if device.type == "cuda":
        job = job._replace(rows=job.rows * (10 if is_large else 1), target=3)
    preds, target = (tensor.to(device) for tensor in job.make_input(job.rows, job.width, seed))

    def timed(run: Run) -> Timing:
        with job.setting():
            seconds = measure.seconds(run.call, device, budget, job.before)
            return Timing(seconds, measure.peak_bytes(run.call, device) if is_large else None)

    ours = job.ours(preds, target)
    our_answer = ours.answer(ours.call())
    peers, skipped = {}, {}
    for name, contender in job.peers.items():
        if device.type != "cpu" and name.startswith(CPU_ONLY_PEERS):
            continue
        try:
            peer = contender(preds, target)
            answer = peer.answer(peer.call())
        except ModuleNotFoundError as error:
            skipped[name] = f"{error.name} is not installed"
        except (RuntimeError, TypeError, ValueError) as error:  # out of memory, or such a dtype
            skipped[name] = f"it raises {error!r:.80}"
        else:
            expected = peer.expected() if peer.expected else our_answer
            _check(f"{job.name}, {name}", answer, expected, peer.tolerance)
            peers[name] = timed(peer)
    read = None
    if is_large:
        read = measure.seconds(lambda: (preds.max(), target.sum()), device, budget / 4)
    return Result(job, timed(ours), peers, skipped, read)


def _check(name: str, theirs: Any, ours: Any, tolerance: float) -> None:
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            _check(f"{name}, {key}", value, ours[key], tolerance)
        return
    torch.testing.assert_close(
        *(torch.as_tensor(answer, dtype=torch.float64).cpu() for answer in (theirs, ours)),
        atol=tolerance,
        rtol=0,
        msg=lambda message: f"{name}: {message}",
    )
