"""The Julia module, under the launcher and on its own."""

from __future__ import annotations

from extra_environments import conda_program
from fault_cases import show
from scenarios import ROOT, Scratch, expect, run_all


def command() -> list[object]:
    julia = conda_program("julia", "julia")
    return [julia, "--startup-file=no", "-O0", ROOT / "workloads" / "julia" / "train.jl"]


def launched(work: Scratch) -> bool:
    same = work.report("check", "--", *command())
    work.record("sound", "--", *command())
    work.record("faulty", "--", *command(), 6)
    faulty = work.report("diff", "sound", "faulty")
    stopped = work.report("check", "--profile", "none", "--steps", 2, "--", *command())
    edited = [(row["shape"], row["worst"]["index"]) for row in faulty["differing"]]
    results = [
        expect("seeded by the launcher", same, "identical 6", "6 tensors"),
        expect("an edited weight", faulty, "different step 6 rank 0 parameter layers.2.weight"),
        show("  its shape and index", edited == [([2, 5], [0, 3])], str(edited), faulty),
        expect(
            "unseeded",
            stopped,
            "different step 0 rank 0 parameter layers.1.weight unseeded-rng",
            "after step 2",
        ),
    ]
    return all(results)


def marked(work: Scratch) -> bool:
    output = work.output_of(*command(), "marks")
    expected = "identical 6 nothing \ndifferent 6 4 layers.2.weight\n"
    return show("marks, with no launcher", output == expected, repr(output), {"text": ""})


def main() -> bool:
    return run_all("julia", {"launched": launched, "marked": marked})
