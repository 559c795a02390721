"""`compare --exact` on trainings that stop and resume, and forget one thing or nothing."""

from __future__ import annotations

import functools

from fault_cases import Report, cases, show
from scenarios import Scenario, Scratch, expect, outline, run_all

TORCH = "python torch_train.py"
JAX = "python jax_train.py"
# What the script forgets: the first step that differs, and all that the report must say is lost.
IN_TORCH = {
    "model": (7, ["model weights"]),
    "buffers": (7, ["buffers"]),
    "average": (7, ["model weights"]),
    "momentum": (7, ["the optimizer's state"]),
    "scheduler": (9, ["the learning rate"]),
    "torch-rng": (7, ["PyTorch's global generator"]),
    "own-rng": (7, ["`noise`"]),
    "position": (7, ["position in the data"]),
    "momentum scheduler torch-rng": (7, ["optimizer's", "PyTorch's", "learning rate"]),
}
IN_JAX = {"opt_state": (6, ["the optimizer's state"]), "key": (6, ["`key`"])}


def names_the_loss(label: str, report: Report, step: int, lost: list[str]) -> bool:
    said = [cause["summary"] for cause in report["causes"] if cause["id"] == "lost-state"]
    is_right = outline(report).startswith(f"different step {step} ")
    is_right &= len(said) == len(report["causes"]) == len(lost)
    is_right &= all(any(phrase in summary for summary in said) for phrase in lost)
    proved = sum(cause["status"] == "proved" for cause in report["causes"])
    return show(label, is_right, f"{outline(report)}, {proved} proved: {'; '.join(said)}", report)


def torch_forgets(what: str, work: Scratch) -> bool:
    report = work.report(
        "compare", "--exact", TORCH, f"{TORCH} --until 6 && {TORCH} --forget {what}"
    )
    return names_the_loss(f"PyTorch, no {what}", report, *IN_TORCH[what])


def jax_forgets(what: str, work: Scratch) -> bool:
    report = work.report("compare", "--exact", f"{JAX} 10", f"{JAX} 5 && {JAX} 10 {what}")
    return names_the_loss(f"JAX, no {what}", report, *IN_JAX[what])


def sound(work: Scratch) -> bool:
    report = work.report("compare", "--exact", f"{JAX} 10", f"{JAX} 5 && {JAX} 10")
    return expect("JAX, nothing lost", report, "identical 10")


def stopped_after_checkpoint(work: Scratch) -> bool:
    report = work.report("compare", "--exact", TORCH, f"{TORCH} --until 8 && {TORCH}")
    return expect("PyTorch, two steps done again", report, "identical 12", "steps 7 to 8")


def from_checkpoint_of_a(work: Scratch) -> bool:
    report = work.report("compare", "--exact", TORCH, f"test -e last.pt && {TORCH}")
    return expect("PyTorch, from A's checkpoint", report, "identical 12", "steps 1 to 6")


def known_faults() -> bool:
    results = []
    for case in cases("resume"):
        commands = [case.facts["command"], case.facts["command_b"]]
        report = case.report("compare", "--exact", *commands)
        results.append(names_the_loss(case.name, report, case.facts["first_step"][0], [""]))
        mended = [command.replace("train.py", "fixed.py") for command in commands]
        report = case.report("compare", "--exact", *mended)
        results.append(expect(f"{case.name}/fixed.py", report, "identical"))
    return all(results)


def main() -> bool:
    whole = (sound, stopped_after_checkpoint, from_checkpoint_of_a)
    scenarios: dict[str, Scenario] = {
        **{scenario.__name__: scenario for scenario in whole},
        **{what: functools.partial(torch_forgets, what) for what in IN_TORCH},
        **{what: functools.partial(jax_forgets, what) for what in IN_JAX},
    }
    return all([known_faults(), run_all("resume", scenarios)])
