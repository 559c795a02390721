"""`compare --align` on pretrained transformers: a plain loop against five other set-ups."""

from __future__ import annotations

import fnmatch
import os
import shlex
import tempfile
from pathlib import Path

from fault_cases import FOLDER, Report, report_of, show

SCRIPT = shlex.quote(str(FOLDER.parent / "libraries" / "transformer_setups.py"))

# The stage of each planted bug, and a pattern for the first name of its part.
BUGS = {
    "trainer": ("optimizer", "*"),
    "sdpa": ("forward", "*.2.att*"),
    "checkpointing": ("recomputation", "*"),
    "accumulation": ("loss", "loss"),
    "fsdp2": ("clipping", "gradients"),
}
_TWO_RANKS = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2"


def _compare(model: str, setup: str, variant: str) -> Report:
    precision = "--bfloat16" if variant == "bfloat16" else ""
    a = f"python {SCRIPT} {model} loop {precision}"
    b = f"{_TWO_RANKS if setup == 'fsdp2' else 'python'} {SCRIPT} {model} {setup} {precision}"
    with tempfile.TemporaryDirectory() as scratch:
        options = (
            "--align",
            "--disk",
            "20G",
            "--out",
            "out",
            "--budget",
            os.environ.get("BUDGET", "1h"),
        )
        return report_of(("compare", *options, a, b + " --bug" * (variant == "bug")), Path(scratch))


def score(model: str, setup: str, variant: str) -> bool:
    report = _compare(model, setup, variant)
    text = f"{report['verdict']}, {report['launches']} launches"
    is_right = report["verdict"] in ("close", "identical")
    if variant == "bug":
        found = [cause for cause in report["causes"] if cause["part"]]
        stage, pattern = BUGS[setup]
        parts = [cause["part"] for cause in found]
        is_right = [(p["stage"], fnmatch.fnmatch(p["names"][0], pattern)) for p in parts] == [
            (stage, True)
        ]
        text += "".join(f", {c['status']} at line {c['line']}: {c['summary']}" for c in found)
        is_right &= "BUDGET" in os.environ or all(c["status"] == "proved" for c in found)
    return show(f"{model}, {setup}, {variant}", is_right, text, report)


def main() -> bool:
    """CASES=gpt2-sdpa-bug,bert-* in the environment chooses some. With BUDGET=3m, a bug need
    only be placed in that time, not proved."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    patterns = os.environ.get("CASES", "*").split(",")
    results = [
        score(model, setup, variant)
        for model in ("bert", "gpt2")
        for variant in ("float32", "bfloat16", "bug")
        for setup in BUGS
        if any(fnmatch.fnmatch(f"{model}-{setup}-{variant}", each) for each in patterns)
    ]
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
