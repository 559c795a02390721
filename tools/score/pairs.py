"""`compare` tells each bug of workloads/pairs from rounding, proves it, and names its line."""

from __future__ import annotations

import os
import statistics
from typing import NamedTuple

from fault_cases import FOLDER, Case, Report, cases, show

MOST_LAUNCHES_IF_SOUND = 8
MEDIAN_LAUNCHES_IF_FAULTY = 15
SHARE_OF_RIGHT_LINES = 0.8


class Found(NamedTuple):
    is_proved: bool  # at the right step, and with no wrong line marked as proved
    has_right_line: bool
    launches: int


def _compare(case: Case, key: str) -> Report:
    options = ["--align"] if case.facts["align"] else []
    on_loopback = case.facts[key].replace("--standalone", "--standalone --local-addr 127.0.0.1")
    return case.report("compare", *options, case.facts["command"], on_loopback)


def is_close(case: Case) -> bool:
    report = _compare(case, "command_b_fixed")
    is_right = report["verdict"] in ("close", "identical")
    is_right &= report["launches"] <= MOST_LAUNCHES_IF_SOUND
    text = f"{report['verdict']}, {report['launches']} launches"
    return show(f"{case.name}, sound", is_right, text, report)


def find(case: Case) -> Found:
    report = _compare(case, "command_b")
    causes, step = report["causes"], (report["first_divergence"] or {}).get("step")
    is_right = [
        (c["file"] == case.facts["file"] and c["line"] in case.facts["lines"]) for c in causes
    ]
    is_proved = report["verdict"] == "different" and step in case.facts["first_step"]
    # Each case has one bug.
    is_proved &= [cause["status"] for cause in causes].count("proved") == 1
    is_proved &= all(right or c["line_status"] != "confirmed" for c, right in zip(causes, is_right))
    found = Found(is_proved, any(is_right[:1]), report["launches"])
    places = (
        f"{c['status']} {c['file']}:{c['line']} ({c['line_status']}) {c['summary']}" for c in causes
    )
    text = f"step {step}, {found.launches} launches, " + "; ".join(places)
    show(f"{case.name}, faulty", found.is_proved and found.has_right_line, text, report)
    return found


def main() -> bool:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    pairs = cases("pair", FOLDER.parent / "pairs")
    sound, found = zip(*((is_close(case), find(case)) for case in pairs))
    proved, lines = sum(f.is_proved for f in found), sum(f.has_right_line for f in found)
    median = statistics.median(each.launches for each in found)
    print(
        f"of {len(pairs)} pairs, {sum(sound)} are close when sound; {proved} bugs are proved, "
        f"{lines} at the right line, in a median of {median} launches"
    )
    is_placed = proved == len(pairs) and lines >= SHARE_OF_RIGHT_LINES * len(pairs)
    return all(sound) and is_placed and median <= MEDIAN_LAUNCHES_IF_FAULTY
