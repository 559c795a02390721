"""Times `diff` and `hash` beside `cmp` and `xxhsum`, on cached files, and measures their memory."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

CONTAINERS = ("safetensors", "torch.save")
ROUNDS = 7
MOST_MIB = 256
MOST_SECONDS_FOR_MANY = 2.0


class Job(NamedTuple):
    command: str
    status: int = 0


class Cost(NamedTuple):
    seconds: float
    mib: float


EQUAL = Job("traindiff diff a copy")
MOVED = Job("traindiff diff a moved", status=1)
HASH = Job("traindiff hash a")
CMP = Job("cmp a copy")
XXHSUM = Job("xxhsum -q -H2 a")
# Each job, its peer, and how many times as fast as that it must be.
TARGETS = {
    "diff, equal": (EQUAL, CMP, 4.0),
    "diff, all differ": (MOVED, CMP, 2.5),
    "hash": (HASH, XXHSUM, 1.5),
}


@contextmanager
def files(kind: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="traindiff-bench-") as folder:
        writer = Path(__file__).with_name("_checkpoint_files.py")
        subprocess.run([sys.executable, writer, kind, folder], check=True)
        yield Path(folder)


def run(job: Job, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(job.command.split(), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != job.status:
        raise RuntimeError(f"{job.command} gave status {process.returncode}, not {job.status}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def measure(jobs: list[Job], folder: Path, rounds: int) -> dict[Job, Cost]:
    """The median time and the peak memory. The jobs take turns, so that they share any noise."""
    os.sync()
    for job in jobs:
        run(job, folder)
    samples = [[run(job, folder) for job in jobs] for _ in range(rounds)]
    return {
        job: Cost(statistics.median(c.seconds for c in costs), max(c.mib for c in costs))
        for job, costs in zip(jobs, zip(*samples))
    }


def show(kind: str, label: str, cost: Cost, remark: str, met: bool) -> bool:
    figures = f"{cost.seconds:6.3f} s {cost.mib:4.0f} MiB"
    print(f"{kind:22}{label:18}{figures}  {remark}{'' if met else '  MISSED'}", flush=True)
    return met


def against_peers(kind: str) -> bool:
    with files(kind) as folder:
        costs = measure([CMP, EQUAL, MOVED, XXHSUM, HASH], folder, ROUNDS)
    met = True
    for label, (job, peer, least) in TARGETS.items():
        ratio = costs[peer].seconds / costs[job].seconds
        name = peer.command.split()[0]
        remark = f"{ratio:.1f}x {name} at {costs[peer].seconds:.3f} s (at least {least}x)"
        met &= show(kind, label, costs[job], remark, ratio >= least and costs[job].mib < MOST_MIB)
    return met


def many_tensors(kind: str) -> bool:
    with files(kind) as folder:
        costs = measure([EQUAL, MOVED, HASH], folder, 3)
    remark = f"100,000 tensors (under {MOST_SECONDS_FOR_MANY:.0f} s)"
    met = True
    for label, (job, _, _) in TARGETS.items():
        met &= show(kind, label, costs[job], remark, costs[job].seconds < MOST_SECONDS_FOR_MANY)
    return met


def huge_files(kind: str) -> bool:
    met = True
    with files(kind) as folder:
        remark = f"{(folder / 'a').stat().st_size / 2**30:.2f} GiB (under {MOST_MIB} MiB)"
        for label, job in (("diff, one differs", MOVED), ("hash", HASH)):
            cost = run(job, folder)
            met &= show(kind, label, cost, remark, cost.mib < MOST_MIB)
    return met


def main() -> bool:
    met = True
    for container in CONTAINERS:
        met &= against_peers(f"{container} float32")
        met &= against_peers(f"{container} bfloat16")
        met &= many_tensors(f"{container} many")
        met &= huge_files(f"{container} huge")
    return met
