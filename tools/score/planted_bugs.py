"""`compare` catches each planted parity bug at its place, and reads its signature."""

from __future__ import annotations

from fault_cases import show
from parity_bugs import Bug, bugs
from parity_reports import compare


def score(bug: Bug) -> tuple[bool, bool]:
    with bug.commands() as (a, b):
        report = compare(a, b, *(["--perturb-init"] if bug.perturb_init else []))
    first = report["first_divergence"] or {}
    is_placed = report["verdict"] == "different" and bug.shows_at(report["first_divergence"])
    summary = "; ".join(cause["summary"] for cause in report["causes"])
    is_read = bug.signature is None or bug.signature in summary
    text = f"step {first.get('step')} {first.get('kind')} {first.get('name')}: {summary}"
    show(bug.name, is_placed and is_read, f"{report['launches']} launches, {text}", report)
    return is_placed, is_read


def main() -> bool:
    scores = [score(bug) for bug in bugs()]
    placed, read = (sum(column) for column in zip(*scores))
    print(f"of {len(scores)} bugs, {placed} are at their place; {len(scores) - read} are misread")
    return placed == read == len(scores)
