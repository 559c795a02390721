"""What recording adds to a step, beside a plain run; and how fast the launcher starts."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SCRIPT = str(Path(__file__).with_name("_timed_training.py"))
ROUNDS = 4
# model: steps in a round, and the most that recording may add
MODELS = {"transformer": (10, 0.02), "small": (200, 0.15)}
LONGEST_START = 0.020


def timed(model: str, steps: int, recorded: bool) -> list[float]:
    """Parameters, seconds a step, and seconds of that in the agent."""
    command = ["python", SCRIPT, model, str(steps)]
    with tempfile.TemporaryDirectory() as out:
        if recorded:
            launcher = ["traindiff", "record", "--profile", "none", "--out", out, "--"]
            subprocess.run(launcher + command, check=True, capture_output=True)
            output = (Path(out) / "output.log").read_text()
        else:
            output = subprocess.check_output(command, text=True)
    figures: list[float] = json.loads(output.splitlines()[-1])
    return figures


def overhead(model: str, steps: int, limit: float) -> bool:
    runs: dict[bool, list[list[float]]] = {False: [], True: []}
    for number in range(ROUNDS):
        for recorded in (number % 2 == 0, number % 2 == 1):
            runs[recorded].append(timed(model, steps, recorded))
    plain, watched = ([run[1] for run in runs[recorded]] for recorded in (False, True))
    usual, recorded_step = statistics.median(plain), statistics.median(watched)
    added = recorded_step / usual - 1
    in_agent = statistics.median(run[2] for run in runs[True]) / usual
    print(
        f"{model}, {runs[False][0][0]:,} parameters: plain {usual * 1e3:.1f} ms a step "
        f"({min(plain) * 1e3:.1f} to {max(plain) * 1e3:.1f}), "
        f"recorded {recorded_step * 1e3:.1f} ms: {added:+.1%}; "
        f"in the agent {in_agent:.1%}; limit {limit:.0%}"
    )
    return max(added, in_agent) <= limit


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
