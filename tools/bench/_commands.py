"""Times whole commands on checkpoint files, and measures their memory."""

from __future__ import annotations

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

MOST_MIB = 256


class Job(NamedTuple):
    command: str
    status: int = 0
    leaves: str = ""  # a folder that is emptied afterwards, outside the time


class Cost(NamedTuple):
    seconds: float
    mib: float


@contextmanager
def files(kind: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="traindiff-bench-") as folder:
        writer = Path(__file__).with_name("_checkpoint_files.py")
        subprocess.run([sys.executable, writer, kind, folder], check=True)
        yield Path(folder)


def run(job: Job, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(shlex.split(job.command), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != job.status:
        raise RuntimeError(f"{job.command} gave status {process.returncode}, not {job.status}")
    if job.leaves:
        shutil.rmtree(folder / job.leaves)
        (folder / job.leaves).mkdir()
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
