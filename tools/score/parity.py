"""`compare` calls each sound pair close with no map: the ports, and the workloads on five seeds."""

from __future__ import annotations

import os

from fault_cases import show
from parity_bugs import PORTS, WORKLOADS, commands
from parity_reports import compare


def is_close(label: str, a: str, b: str, *options: str, or_swamped: bool = False) -> bool:
    report = compare(a, b, *options)
    steps = report.get("tables", {}).get("steps", [])
    ratio = max((row["noise_multiple"] or 0 for row in steps), default=0)
    flips = sum(row["note"] == "flip" for row in steps)
    text = f"{report['verdict']}, {ratio:.1f} x noise, {flips} flips, {report['launches']} launches"
    is_swamped = report["verdict"] == "inconclusive" and any(
        row["note"] == "swamped" for row in steps
    )
    return show(label, report["verdict"] == "close" or (or_swamped and is_swamped), text, report)


def main() -> bool:
    chosen = os.environ.get("CASES", "").split(",")
    seeds = os.environ.get("SEEDS", "1,2,3,4,5").split(",")
    results = [
        is_close(port, *commands(port)) for port in PORTS if chosen == [""] or port in chosen
    ]
    for seed in seeds:
        for name in WORKLOADS:
            if chosen == [""] or name in chosen:
                options = ("--perturb-init", "--seed", seed)
                results.append(is_close(f"{name}, seed {seed}", *commands(name), *options))
    for optimizer in ("adam", "shampoo"):
        for name in ("imagenet_vit", "fastmri", "criteo1tb"):
            if chosen == [""] or optimizer in chosen:
                a, b = (f"{command} --optimizer {optimizer}" for command in commands(name))
                # These optimizers magnify noise, which may rightly leave the last steps open.
                label = f"{name}, {optimizer}"
                results.append(is_close(label, a, b, "--perturb-init", or_swamped=True))
    if chosen == [""] or "long_sums" in chosen:
        a, b = (f"{command} --optimizer shampoo --batch 32768" for command in commands("criteo1tb"))
        label = "criteo1tb, shampoo, long sums"
        results.append(is_close(label, a, b, "--perturb-init", "--steps", "6", or_swamped=True))
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
