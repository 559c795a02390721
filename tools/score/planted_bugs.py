"""`compare` catches each planted parity bug at its place, reads its signature, and proves it."""

from __future__ import annotations

from pathlib import Path

from fault_cases import Report, show
from parity_bugs import Bug, bugs
from parity_reports import compare


def is_proved(bug: Bug, report: Report) -> bool:
    """As the one cause, at a module or a tensor that the bug may show at."""
    proved = [cause for cause in report["causes"] if cause["status"] == "proved"]
    return len(proved) == 1 and bug.is_right_name(proved[0]["part"]["names"][0])


def score(bug: Bug) -> tuple[bool, bool, bool]:
    with bug.commands() as (a, b):
        report = compare(a, b, *(["--perturb-init"] if bug.perturb_init else []))
    first = report["first_divergence"] or {}
    is_placed = report["verdict"] == "different" and bug.shows_at(report["first_divergence"])
    summary = "; ".join(cause["summary"] for cause in report["causes"])
    evidence = "; ".join(cause["evidence"] for cause in report["causes"])
    parts = [cause["part"] for cause in report["causes"] if cause["part"]]
    settings = [setting["name"] for part in parts for setting in part["settings"]]
    found = (
        is_placed,
        bug.signature is None or bug.signature in summary + evidence or bug.signature in settings,
        is_proved(bug, report),
    )
    lines = ", ".join(f"{Path(c['file']).name}:{c['line']}" for c in report["causes"] if c["file"])
    text = f"step {first.get('step')} {first.get('kind')} {first.get('name')}, {lines}: {summary}"
    show(bug.name, all(found), f"{report['launches']} launches, {text}", report)
    return found


def main() -> bool:
    scores = [score(bug) for bug in bugs()]
    placed, read, proved = (sum(column) for column in zip(*scores))
    print(
        f"of {len(scores)} bugs, {placed} are at their place and {proved} proved there; "
        f"{len(scores) - read} are misread"
    )
    return placed == read == proved == len(scores)
