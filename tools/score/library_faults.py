"""`explain` on the faults that lie in libraries, and `check` on their mended copies.

FOLDER and PYTHON in the environment give other cases of the same layout, and the Python for them.
"""

from __future__ import annotations

import os
from pathlib import Path

from extra_environments import libraries_python
from fault_cases import FOLDER, Case, cases, judge_proofs, show

_LEAST_SHARE = 0.8


def explained(case: Case, python: str) -> tuple[bool, bool]:
    report = case.report("explain", "--", python, "train.py")
    is_whole, is_misled, words = judge_proofs(case, report)
    return show(case.name, is_whole and not is_misled, words, report), is_misled


def resumed(case: Case) -> tuple[bool, bool]:
    report = case.report("compare", "--exact", case.facts["command"], case.facts["command_b"])
    proved = [cause["summary"] for cause in report["causes"] if cause["status"] == "proved"]
    is_right = len(proved) == 1 and case.facts["loses"] in proved[0]
    return show(case.name, is_right, "; ".join(proved), report), bool(proved) and not is_right


def is_mended(case: Case, python: str) -> bool:
    if case.facts["kind"] == "resume":
        commands = [
            case.facts[key].replace("train.py", "fixed.py") for key in ("command", "command_b")
        ]
        report = case.report("compare", "--exact", *commands)
    else:
        report = case.report("check", "--profile", "none", "--runs", "4", "--", python, "fixed.py")
    return show(
        f"{case.name}/fixed.py", report["verdict"] == "identical", report["verdict"], report
    )


def main() -> bool:
    folder = Path(os.environ.get("FOLDER", FOLDER.parent / "library_faults"))
    python = os.environ.get("PYTHON") or libraries_python()
    reruns, resumes = cases("rerun", folder), cases("resume", folder)
    scores = [*(explained(case, python) for case in reruns), *map(resumed, resumes)]
    mended = [is_mended(case, python) for case in reruns + resumes]
    right, misled = (sum(column) for column in zip(*scores))
    print(
        f"{right} of {len(scores)} proved at their lines, {misled} with a wrong proof; "
        f"{sum(mended)} of {len(mended)} mended copies identical"
    )
    return right >= _LEAST_SHARE * len(scores) and misled == 0 and all(mended)
