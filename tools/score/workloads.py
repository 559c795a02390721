"""Each workload, in each framework, has AlgoPerf's parameter count and repeats bit for bit."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

from fault_cases import report_of, show
from parity_bugs import WORKLOADS, commands

# The other optimizers, and dropout, on the workloads that compile fastest.
VARIANTS = {
    "criteo1tb": ["--optimizer adam", "--optimizer shampoo"],
    "ogbg": ["--dropout 0.1"],
}


def has_full_size(program: str, count: int) -> bool:
    command = [program, "--size", "full", "--count-parameters"]
    process = subprocess.run(command, capture_output=True, text=True)
    output = process.stdout.strip()
    is_right = output == f"{count} parameters"
    return show(f"{program}, full", is_right, output, {"text": process.stderr})


def repeats(command: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        report = report_of(("check", "--", *command.split()), Path(scratch))
    is_right = (report["verdict"], report["steps"]) == ("identical", 10)
    text = f"{report['verdict']}: {report['steps']} steps, {report['tensors']} tensors"
    return show(command, is_right, text, report)


def main() -> bool:
    """CASES=name,name in the environment chooses some workloads."""
    chosen = os.environ.get("CASES", "")
    results = []
    for workload, count in WORKLOADS.items():
        if chosen and workload not in chosen.split(","):
            continue
        for program in commands(workload):
            results.append(has_full_size(program, count))
            results.append(repeats(program))
            results += [repeats(f"{program} {variant}") for variant in VARIANTS.get(workload, [])]
    print(f"{sum(results)} of {len(results)} right")
    return bool(results) and all(results)
