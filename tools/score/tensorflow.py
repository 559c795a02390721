"""Unedited TensorFlow and Keras 3 scripts, the latter on each of its backends."""

from __future__ import annotations

import functools
from pathlib import Path

from extra_environments import tensorflow_python
from fault_cases import show
from scenarios import Scratch, expect, run_all

LOOPS = ("eager", "function", "xla", "manual", "manual_function", "accumulated")
# Six trained and two other variables; two moments for each of the six, and the count of updates.
TENSORS_OF_FIT = 8 + 2 * 6 + 1


def fit(backend: str, work: Scratch) -> bool:
    command = ("--set", f"KERAS_BACKEND={backend}", "--", tensorflow_python(), "keras_fit.py")
    same = work.report("check", "--out", "runs", *command)
    work.record("nudged", "--set", "NUDGE=1", "--steps", 5, *command)
    nudged = work.report("diff", "--exclude", "loss", "runs/run-001", "nudged")
    names = {row["name"] for row in nudged["differing"]}
    plain = work.output_of("traindiff", "run", *command)
    results = [
        expect(f"fit on {backend}", same, "identical 9", f"{TENSORS_OF_FIT} tensors"),
        expect(f"fit on {backend}, nudged and stopped", nudged, "different step 4"),
        show("  names", {"dense_1.bias", "dense.kernel.momentum"} <= names, "", nudged),
        show(
            "  watching changes no bit",
            "sum" in plain and plain in Path(same["logs"][0]).read_text(),
            plain.strip(),
            same,
        ),
    ]
    return all(results)


def loops(work: Scratch) -> bool:
    report = work.report("check", "--", tensorflow_python(), "custom_loops.py", *LOOPS)
    is_deterministic = "determinism True" in Path(report["logs"][0]).read_text()
    return all(
        [
            expect("custom loops", report, f"identical {5 * len(LOOPS)}", "TensorFlow's global"),
            show("  op determinism is on", is_deterministic, "", report),
        ]
    )


def unseeded(work: Scratch) -> bool:
    report = work.report(
        "check", "--profile", "none", "--", tensorflow_python(), "custom_loops.py", "manual"
    )
    start = "different step 0 rank 0 parameter weight unseeded-rng"
    return expect("an unseeded loop", report, start, "tf.random.set_seed(0)")


def main() -> bool:
    fits = {backend: functools.partial(fit, backend) for backend in ("tensorflow", "jax", "torch")}
    return run_all("tensorflow", {**fits, "loops": loops, "unseeded": unseeded})
