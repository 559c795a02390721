"""`replay` of one recording of each script that does not repeat."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from extra_environments import libraries_python
from fault_cases import FOLDER, Case, cases, report_of, show

# Addresses are memory too. Some races are in an order of results, and those come back.
_BEYOND_REPLAY = {"race", "parallel-kernel", "uninitialised-memory", "address-order"}


def replayed(label: str, command: list[str], folder: Path, must_agree: bool) -> bool:
    """Where it cannot agree, it must give the step. A plain rerun shows that there was a task."""
    with tempfile.TemporaryDirectory() as scratch:
        first, second = f"{scratch}/first", f"{scratch}/second"
        record = ["traindiff", "record", "--profile", "none", "--out"]
        subprocess.run(
            [*record, first, "--", *command], cwd=folder, check=True, capture_output=True
        )
        report = report_of(("replay", first), folder)
        subprocess.run(
            [*record, second, "--", *command], cwd=folder, check=True, capture_output=True
        )
        rerun = report_of(("diff", first, second), folder)["verdict"]
    is_right = report["verdict"] == "identical" or (
        not must_agree and report["verdict"] == "different"
    )
    return show(label, is_right, f"{report['headline']}; a rerun is {rerun}", report)


def of_case(case: Case) -> bool:
    must_agree = _BEYOND_REPLAY.isdisjoint(cause["id"] for cause in case.facts["causes"])
    with case.fresh_copy() as copy:
        return replayed(case.name, ["python", "train.py"], copy, must_agree)


def of_library(script: str, python: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, str(FOLDER.parent / "libraries" / script)]
        return replayed(script, command, Path(scratch), must_agree=True)


def main() -> bool:
    results = [of_case(case) for case in cases("rerun")]
    results += [of_library("unseeded_trainer.py", "python")]
    results += [of_library("unseeded_ppo.py", libraries_python())]
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
