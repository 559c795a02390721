"""The parts that put real causes to `explain`, and settings to the test."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from gpu.session import HERE, Outcome, Session, fault_in, judged, proved

BUDGET = ("--budget", "8m")


class Fault(NamedTuple):
    cause: str
    fix: str  # a part of it
    op: str = ""
    always_shows: bool = True  # Whether timing chooses otherwise depends on the card.


FAULTS = {
    "atomics": Fault("parallel-kernel", "use_deterministic_algorithms", "index_add"),
    "attention": Fault("parallel-kernel", "not with warn_only", "attention"),
    "cudnn": Fault("algorithm-choice", "benchmark", always_shows=False),
    "triton": Fault("algorithm-choice", "triton.autotune", "row_sums", always_shows=False),
}
SETTINGS = {
    "PyTorch": [
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync",
        "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
        "CUBLAS_WORKSPACE_CONFIG=:16:8",
        "CUBLAS_WORKSPACE_CONFIG=:0:0",
    ],
    "JAX": [
        "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
        "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
        "XLA_PYTHON_CLIENT_PREALLOCATE=false",
        "CUBLAS_WORKSPACE_CONFIG=:16:8",
    ],
}


def _training(name: str) -> tuple[str, ...]:
    return ("--", sys.executable, str(HERE / "trainings.py"), name)


def explained(name: str, session: Session) -> Iterator[Outcome]:
    label, fault = f"explain: {name}", FAULTS[name]
    if obstacle := session.obstacle("PyTorch"):
        yield Outcome(label, "skipped", obstacle)
        return
    report = session.report(name, "explain", *BUDGET, *_training(name), show=True)
    if report["verdict"] == "identical" and not fault.always_shows:
        yield Outcome(label, "skipped", "the timings chose alike in every run")
        return
    is_right = [
        cause["id"] == fault.cause and fault.fix in cause["fix"] and fault.op in (cause["op"] or "")
        for cause in proved(report)
    ]
    wrong = "" if is_right == [True] else f"not just the right cause was proved; see {name}.log"
    yield judged(label, fault_in(report, "different") or wrong)


def tf32(session: Session) -> Iterator[Outcome]:
    """TF32 repeats, so `explain` is to blame nothing. It shows between two environments."""
    labels = ("explain: TF32 repeats", "bisect: TF32's override")
    if obstacle := session.obstacle("PyTorch"):
        yield from (Outcome(label, "skipped", obstacle) for label in labels)
        return
    report = session.report("tf32", "explain", "--runs", "4", *_training("tf32"))
    yield judged(labels[0], fault_in(report))
    (session.results / "good.env").write_text("NVIDIA_TF32_OVERRIDE=0\nUNRELATED=1\n")
    (session.results / "bad.env").write_text("UNRELATED=2\n")
    sides = ("--good", "good.env", "--bad", "bad.env", "--budget", "6m")
    report = session.report("tf32-bisect", "bisect", *sides, *_training("tf32"), show=True)
    is_right = [cause["variables"] for cause in proved(report)] == [["NVIDIA_TF32_OVERRIDE"]]
    yield judged(labels[1], "" if is_right else "see tf32-bisect.log")


def settings(session: Session) -> Iterator[Outcome]:
    """Either answer is a finding. A setting fails only if the training does not repeat under it."""
    for framework, assignments in SETTINGS.items():
        is_jax = framework == "JAX"
        command = ("--steps", "3", *_training("jax_mixed" if is_jax else "mixed"))
        obstacle = session.obstacle(framework)
        usual = "" if obstacle else session.record(f"usual-{framework}", *command)
        for number, assignment in enumerate(assignments):
            label, name = f"{framework}, {assignment}", f"setting-{framework}-{number}"
            if obstacle:
                yield Outcome(label, "skipped", obstacle)
                continue
            changed = ("--set", assignment, *command)
            verdict = session.report(name, "diff", usual, session.record(name, *changed))["verdict"]
            if verdict == "identical":
                yield Outcome(label, "passed", "the same bits")
            elif fault := fault_in(session.report(f"{name}-again", "check", *changed)):
                yield Outcome(label, "FAILED", fault)
            elif verdict == "different":
                yield Outcome(label, "passed", "other bits, which repeat")
            else:
                yield Outcome(label, "FAILED", f"see {name}.log")
