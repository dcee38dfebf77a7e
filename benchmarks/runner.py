"""Check the answers to a job, then time it."""

from typing import Any, NamedTuple

import torch

from benchmarks import measure
from benchmarks.contenders import Run
from benchmarks.jobs import CPU_ONLY_PEERS, Job

LARGE_ROWS = 10_000
_PEER_TOLERANCE = 1e-5  # most peers work in float32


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


def run_job(job: Job, device: torch.device, seed: int) -> Result:
    is_large = job.rows >= LARGE_ROWS
    if device.type == "cuda":
        job = job._replace(rows=job.rows * (10 if is_large else 1), target=3)
    preds, target = (tensor.to(device) for tensor in job.make_input(job.rows, job.width, seed))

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
        except torch.OutOfMemoryError:
            skipped[name] = "out of memory"
        else:
            _check(f"{job.name}, {name}", answer, peer.expected() if peer.expected else our_answer)
            peers[name] = _time(peer, device)
    read = measure.seconds(lambda: (preds.max(), target.sum()), device) if is_large else None
    return Result(job, _time(ours, device), peers, skipped, read)


def _check(name: str, theirs: Any, ours: Any) -> None:
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            _check(f"{name}, {key}", value, ours[key])
        return
    torch.testing.assert_close(
        torch.as_tensor(theirs, dtype=torch.float64).cpu(),
        ours.cpu(),
        atol=_PEER_TOLERANCE,
        rtol=0,
        msg=lambda message: f"{name}: {message}",
    )


def _time(run: Run, device: torch.device) -> Timing:
    return Timing(measure.seconds(run.call, device), measure.peak_bytes(run.call, device))
