"""What recording adds to a step, beside a plain run; and how fast the launcher starts.

As a script, it times a model of a billion parameters on a GPU.
"""

from __future__ import annotations

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

SCRIPT = str(Path(__file__).with_name("_timed_training.py"))
ROUNDS = 10
TURNS = 10
# model: steps in a turn, and the most that recording may add
MODELS = {"transformer": (1, 0.01), "small": (12, 0.08)}
# A recorded run keeps its heap in this way, which spares it page faults and would hide its cost.
HEAP = {"MALLOC_TRIM_THRESHOLD_": str(512 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
LONGEST_START = 0.020
PATIENCE = 120  # seconds for a training to warm up
REST = 0.05  # seconds for the other training's threads to stop spinning


class Turn(NamedTuple):
    step: float
    in_agent: float


@contextmanager
def training(script: str, model: str, recorded: bool) -> Iterator[Connection]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/socket")
        server.listen()
        server.settimeout(PATIENCE)
        launcher = ["traindiff", "record", "--profile", "none", "--out", f"{folder}/out", "--"]
        command = [
            *(launcher if recorded else []),
            sys.executable,
            script,
            model,
            f"{folder}/socket",
        ]
        with (
            subprocess.Popen(
                command, env=os.environ | HEAP, stderr=subprocess.DEVNULL if recorded else None
            ) as process,
            Connection(server.accept()[0].detach()) as connection,
        ):
            yield connection
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)


def take_turn(connection: Connection, steps: int) -> Turn:
    time.sleep(REST)
    connection.send(steps)
    return Turn(*connection.recv())


def overhead(
    model: str, steps: int, limit: float, processes: int = ROUNDS, script: str = SCRIPT
) -> bool:
    """The machine's speed drifts by more than the limit, so only adjacent turns are compared."""
    rounds: list[list[tuple[Turn, Turn]]] = []
    reads = []
    for _ in range(processes):
        with (
            training(script, model, recorded=False) as plain,
            training(script, model, recorded=True) as recorded,
        ):
            parameters, _ = plain.recv(), recorded.recv()
            rounds.append(
                [(take_turn(plain, steps), take_turn(recorded, steps)) for _ in range(TURNS)]
            )
            plain.send(0)
            reads.append(plain.recv())
            recorded.send(0)
            recorded.recv()

    def added(pairs: list[tuple[Turn, Turn]]) -> float:
        return statistics.median(watched.step / usual.step - 1 for usual, watched in pairs)

    pairs = [pair for each in rounds for pair in each]
    step = statistics.median(usual.step for usual, _ in pairs)
    in_agent = statistics.median(watched.in_agent / usual.step for usual, watched in pairs)
    print(
        f"{model}, {parameters:,} parameters: plain {step * 1e3:.1f} ms a step; recorded "
        f"{added(pairs):+.1%} ({min(map(added, rounds)):+.1%} to {max(map(added, rounds)):+.1%} "
        f"by round); in the agent {in_agent:.1%}; "
        + (f"a bare read {statistics.median(reads) / step:.1%}; " if any(reads) else "")
        + f"limit {limit:.0%}"
    )
    # On a GPU, the agent's time includes its wait for the step's own kernels.
    return max(added(pairs), 0 if model == "billion" else in_agent) <= limit


def start_up() -> bool:
    def seconds(command: list[str]) -> float:
        times = []
        for _ in range(100):
            start = time.perf_counter()
            subprocess.run(command, check=True)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    launched, bare = seconds(["traindiff", "run", "--", "true"]), seconds(["true"])
    print(f"traindiff run -- true: {launched * 1e3:.1f} ms; true alone: {bare * 1e3:.1f} ms")
    return launched < LONGEST_START


def main() -> bool:
    results = [start_up(), *(overhead(model, *terms) for model, terms in MODELS.items())]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if overhead("billion", steps=3, limit=0.02, processes=2) else 1)
