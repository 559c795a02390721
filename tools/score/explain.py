"""`explain` on every script with a known fault: the causes, their lines, and the launches."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from fault_cases import Case, cases, show


class Score(NamedTuple):
    right_causes: bool
    right_lines: list[bool]
    launches: int


def score(case: Case) -> Score:
    report = case.report("explain", "--", "python", "train.py")
    proved = {cause["id"]: cause for cause in report["causes"] if cause["status"] == "proved"}
    right_causes = set(proved) == {cause["id"] for cause in case.facts["causes"]}
    right_lines = [
        proved.get(cause["id"], {}).get("file") == cause.get("file", "train.py")
        and proved[cause["id"]]["line"] in cause["lines"]
        for cause in case.facts["causes"]
    ]
    found = ", ".join(
        f"{name} at {cause['file']}:{cause['line']}" for name, cause in proved.items()
    )
    show(
        case.name,
        right_causes and all(right_lines),
        f"{report['launches']} launches: {found}",
        report,
    )
    return Score(right_causes, right_lines, report["launches"])


def main() -> bool:
    scores = [score(case) for case in cases("rerun")]
    lines = [is_right for each in scores for is_right in each.right_lines]
    launches = statistics.median(each.launches for each in scores)
    right = sum(each.right_causes for each in scores)
    print(
        f"causes {right} of {len(scores)}; lines {sum(lines)} of {len(lines)}; "
        f"median {launches} launches"
    )
    return right == len(scores) and sum(lines) >= 0.9 * len(lines) and launches <= 30
