"""`explain` on every script with a known fault: causes, lines, launches and time."""

from __future__ import annotations

import statistics
import subprocess
import time
from typing import NamedTuple

from fault_cases import Case, cases, judge_proofs, show

_MOST_LAUNCHES = 12
_MOST_TIMES_PLAIN = 12


class Score(NamedTuple):
    is_right: bool
    launches: int
    times_plain: float


def plain_seconds(case: Case) -> float:
    with case.fresh_copy() as copy:
        start = time.monotonic()
        subprocess.run(["python", "train.py"], cwd=copy, check=True, capture_output=True)
        return time.monotonic() - start


def score(case: Case) -> Score:
    before = plain_seconds(case)
    report = case.report("explain", "--", "python", "train.py")
    plain = (before + plain_seconds(case)) / 2
    is_whole, is_misled, words = judge_proofs(case, report)
    times = report["seconds"] / plain
    text = f"{words}; {times:.1f} times {plain:.2f} s"
    return Score(
        show(case.name, is_whole and not is_misled, text, report), report["launches"], times
    )


def main() -> bool:
    scores = [score(case) for case in cases("rerun")]
    right = sum(each.is_right for each in scores)
    launches = statistics.median(each.launches for each in scores)
    times = statistics.median(each.times_plain for each in scores)
    print(
        f"{right} of {len(scores)} proved at their lines; median {launches} launches, "
        f"and {times:.1f} times a plain run"
    )
    return right == len(scores) and launches <= _MOST_LAUNCHES and times <= _MOST_TIMES_PLAIN
