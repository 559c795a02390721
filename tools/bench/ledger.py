"""What the ledger of files costs a training that reads many, and a launch beside a million."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Listener
from pathlib import Path

import numpy as np

FILES = 100_000
TURN = 500
BYSTANDERS = 1_000_000
MOST_OVERHEAD = 0.02
LONGEST_LAUNCH = 0.05
SCRIPT = Path(__file__).parent / "_reading_training.py"
CHECK = ["traindiff", "check", "--profile", "none", "--baseline", "b", "--"]
# label: the launcher, Python's flags, and the pairs of processes. Under -E the agent does not load.
SIDES = {
    "a second plain run": ([], ["-E"], 8),
    "the ledger": (CHECK, ["-E"], 20),
    "the ledger and the agent": (CHECK, [], 4),
}


def reading_ratio(folder: Path, watcher: list[str], flags: list[str]) -> float:
    """A plain and a watched process take turns, since the machine's speed drifts."""
    training = [sys.executable, *flags, str(SCRIPT), "data", str(folder / "socket")]
    seconds = [0.0, 0.0]
    with Listener(str(folder / "socket")) as listener, contextlib.ExitStack() as stack:
        sides = []
        for launcher in ([], watcher):
            stack.enter_context(
                subprocess.Popen([*launcher, *training], cwd=folder, stdout=subprocess.DEVNULL)
            )
            sides.append(listener.accept())
            stack.callback(sides[-1].send, None)
        for turn in range(FILES // TURN):
            for side in (turn % 2, 1 - turn % 2):
                sides[side].send(range(turn * TURN, (turn + 1) * TURN))
                seconds[side] += sides[side].recv()
    return seconds[1] / seconds[0]


def launch_seconds(folder: Path) -> float:
    """Of a whole check against a baseline, with its one launch and its undo."""
    command = ["--baseline", "b", "--", "sh", "-c", "echo 1 > result.txt"]
    subprocess.run(["traindiff", "check", "--update", *command], cwd=folder, capture_output=True)
    times = []
    for _ in range(15):
        start = time.perf_counter()
        subprocess.run(
            ["traindiff", "check", *command], cwd=folder, check=True, capture_output=True
        )
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "work"
        folder.mkdir()
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        alone = launch_seconds(folder)
        for number in range(FILES):
            (folder / "data" / str(number // 1000)).mkdir(parents=True, exist_ok=True)
            np.save(folder / "data" / str(number // 1000) / f"{number}.npy", np.full(64, 0.1, "f4"))
        overheads = {}
        for label, (watcher, flags, pairs) in SIDES.items():
            ratios = [reading_ratio(folder, watcher, flags) - 1 for _ in range(pairs)]
            overheads[label] = statistics.median(ratios)
            print(
                f"reading {FILES:,} files, {label}: {overheads[label]:+.1%} "
                f"({min(ratios):+.1%} to {max(ratios):+.1%})"
            )
        for number in range(BYSTANDERS):
            os.close(os.open(folder / f"bystander-{number}", os.O_CREAT))
        os.sync()
        crowded = launch_seconds(folder)
        del os.environ["XDG_CACHE_HOME"]
    print(
        f"a whole check: {alone * 1e3:.0f} ms alone, "
        f"{crowded * 1e3:.0f} ms beside {BYSTANDERS:,} files"
    )
    return overheads["the ledger"] < MOST_OVERHEAD and crowded < LONGEST_LAUNCH
