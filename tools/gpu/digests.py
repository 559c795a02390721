"""The parts that test the recorder and the probes on a GPU."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from gpu.session import Outcome, Session, fault_in, judged

WORKLOADS = [
    "imagenet_resnet",
    "imagenet_vit",
    "wmt",
    "librispeech_conformer",
    "librispeech_deepspeech",
    "fastmri",
    "ogbg",
    "criteo1tb",
]


def tests(session: Session) -> Iterator[Outcome]:
    cases = {
        "the C API on a stream": (["stream"], "identical"),
        "the C API without a stream": (["device"], "identical"),
        "one flipped bit": (["stream", "flip"], "different"),
    }
    host = session.record("host", "--", "device_training", "host")
    for name, (words, verdict) in cases.items():
        if session.no_gpu:
            yield Outcome(name, "skipped", session.no_gpu)
            continue
        device = session.record("-".join(words), "--", "device_training", *words)
        yield judged(
            name, fault_in(session.report(f"diff-{device}", "diff", host, device), verdict)
        )
    yield session.torch_script("PyTorch's tensors", "torch_digests.py")
    for framework, workload in (("PyTorch", "criteo1tb"), ("JAX", "criteo1tb_jax")):
        name = f"{workload}: the kernel against host copies"
        if obstacle := session.workload_obstacle(framework, workload):
            yield Outcome(name, "skipped", obstacle)
            continue
        command = ("--steps", "3", "--", workload, "--device", "cuda")
        kernel = session.record(f"{workload}-kernel", *command)
        copies = session.record(
            f"{workload}-copies", "--set", "TRAINDIFF_DEVICE_DIGEST=off", *command
        )
        yield judged(name, fault_in(session.report(f"diff-{workload}", "diff", kernel, copies)))


def probes(session: Session) -> Iterator[Outcome]:
    report = session.report("doctor", "doctor", "--python", sys.executable, show=True)
    rows = report["tables"].get("probes", [])
    failed = [row["probe"] for row in rows if row["result"] == "failed"]
    control = [row["result"] for row in rows if row["probe"].startswith("float atomics")]
    if control == ["skipped"] and not failed:
        yield Outcome("GPU probes", "skipped", session.no_gpu or "see doctor.log")
    else:
        fault = "" if control == ["varies"] else "the control did not vary"
        yield judged("GPU probes", report["error"] or "; ".join(failed) or fault)


def workloads(framework: str, suffix: str, session: Session) -> Iterator[Outcome]:
    for name in (workload + suffix for workload in WORKLOADS):
        if obstacle := session.workload_obstacle(framework, name):
            yield Outcome(name, "skipped", obstacle)
        else:
            words = ("--steps", "5", "--", name, "--device", "cuda")
            yield judged(name, fault_in(session.report(name, "check", *words)))


def benchmark(session: Session) -> Iterator[Outcome]:
    yield session.torch_script("digests at 70% of the bandwidth", "benchmark.py")


def overhead(session: Session) -> Iterator[Outcome]:
    name = "recording adds at most 2% to a 1B model's step"
    yield session.torch_script(name, "../bench/recording.py", has_agent=False)
