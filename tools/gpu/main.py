"""Runs all that needs a GPU: device tests, probes, the workloads on CUDA, and the digest benchmark.

Exits with 0 if all that ran passed, 1 if something failed, and 2 if there is no GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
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
PARTS = ("tests", "probes", "workloads", "benchmark")
NO_DRIVER = 3  # device_training's status
CAN_TRAIN = {
    "PyTorch": "import torch; assert torch.cuda.is_available()",
    "JAX": "import flax, optax, jax; assert jax.default_backend() == 'gpu'",
}


class Outcome(NamedTuple):
    name: str
    result: str  # "passed", "FAILED" or "skipped"
    detail: str = ""


def judged(name: str, fault: str) -> Outcome:
    return Outcome(name, "FAILED" if fault else "passed", fault)


def fault_in(report: dict[str, Any], verdict: str = "identical") -> str:
    """A fall-back to host copies would hide a broken kernel, so it fails here."""
    copies = [text for text in report["warnings"] if "copied to the host" in text]
    if report["verdict"] != verdict:
        return f"{report['verdict']}: {report['error'] or report['headline']}"
    return copies[0] if copies else ""


class Session:
    def __init__(self, build: Path, results: Path) -> None:
        self.build = build
        self.results = results
        self.environment = {
            **os.environ,
            "PATH": f"{build / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(results / "cache"),
        }
        self.environment.pop("TRAINDIFF_DEVICE_DIGEST", None)
        self._obstacles: dict[str, str] = {}
        trial = self.run("device", "device_training", "stream")
        self.no_gpu = "CUDA does not start" if trial == NO_DRIVER else ""

    def run(self, log: str, *command: str | Path, show: bool = False) -> int:
        path = self.results / f"{log}.log"
        with path.open("w") as output:
            status = subprocess.call(
                command, cwd=self.results, env=self.environment, stdout=output, stderr=output
            )
        if show:
            print(path.read_text(errors="replace"), flush=True)
        return status

    def report(self, log: str, command: str, *words: str, show: bool = False) -> dict[str, Any]:
        self.run(log, "traindiff", command, "--json", f"{log}.json", *words, show=show)
        report: dict[str, Any] = json.loads((self.results / f"{log}.json").read_text())
        return report

    def record(self, name: str, *words: str) -> str:
        self.run(name, "traindiff", "record", "--out", name, *words)
        return name

    def obstacle(self, framework: str) -> str:
        if framework not in self._obstacles:
            fails = self.no_gpu or self.run(framework, sys.executable, "-c", CAN_TRAIN[framework])
            self._obstacles[framework] = self.no_gpu or (
                f"no {framework} for CUDA" if fails else ""
            )
        return self._obstacles[framework]

    def torch_script(self, name: str, script: str) -> Outcome:
        if obstacle := self.obstacle("PyTorch"):
            return Outcome(name, "skipped", obstacle)
        words = ("traindiff", "run", "--profile", "none", "--", sys.executable, HERE / script)
        failed = self.run(Path(script).stem, *words, show=True)
        return judged(name, f"see {Path(script).stem}.log" if failed else "")

    def tests(self) -> Iterator[Outcome]:
        cases = {
            "the C API on a stream": (["stream"], "identical"),
            "the C API without a stream": (["device"], "identical"),
            "one flipped bit": (["stream", "flip"], "different"),
        }
        host = self.record("host", "--", "device_training", "host")
        for name, (words, verdict) in cases.items():
            if self.no_gpu:
                yield Outcome(name, "skipped", self.no_gpu)
                continue
            device = self.record("-".join(words), "--", "device_training", *words)
            yield judged(
                name, fault_in(self.report(f"diff-{device}", "diff", host, device), verdict)
            )
        yield self.torch_script("PyTorch's tensors", "torch_digests.py")
        for framework, workload in (("PyTorch", "criteo1tb"), ("JAX", "criteo1tb_jax")):
            name = f"{workload}: the kernel against host copies"
            if obstacle := self.workload_obstacle(framework, workload):
                yield Outcome(name, "skipped", obstacle)
                continue
            command = ("--steps", "3", "--", workload, "--device", "cuda")
            kernel = self.record(f"{workload}-kernel", *command)
            copies = self.record(
                f"{workload}-copies", "--set", "TRAINDIFF_DEVICE_DIGEST=off", *command
            )
            yield judged(name, fault_in(self.report(f"diff-{workload}", "diff", kernel, copies)))

    def probes(self) -> Iterator[Outcome]:
        report = self.report("doctor", "doctor", "--python", sys.executable, show=True)
        rows = report["tables"].get("probes", [])
        failed = [row["probe"] for row in rows if row["result"] == "failed"]
        control = [row["result"] for row in rows if row["probe"].startswith("float atomics")]
        if control == ["skipped"] and not failed:
            yield Outcome("GPU probes", "skipped", self.no_gpu or "see doctor.log")
        else:
            fault = "" if control == ["varies"] else "the control did not vary"
            yield judged("GPU probes", report["error"] or "; ".join(failed) or fault)

    def workload_obstacle(self, framework: str, name: str) -> str:
        is_built = (self.build / "bin" / name).exists()
        return self.obstacle(framework) or ("" if is_built else "it was not built")

    def workloads(self) -> Iterator[Outcome]:
        for framework, suffix in (("PyTorch", ""), ("JAX", "_jax")):
            for name in (workload + suffix for workload in WORKLOADS):
                if obstacle := self.workload_obstacle(framework, name):
                    yield Outcome(name, "skipped", obstacle)
                else:
                    words = ("--steps", "5", "--", name, "--device", "cuda")
                    yield judged(name, fault_in(self.report(name, "check", *words)))

    def benchmark(self) -> Iterator[Outcome]:
        yield self.torch_script("digests at 70% of the bandwidth", "benchmark.py")


def run_parts(build: Path, parts: list[str]) -> int:
    results = Path(tempfile.mkdtemp(prefix="gpu-results-", dir=build))
    session = Session(build, results)
    outcomes = []
    for part in parts:
        print(f"\n== {part}", flush=True)
        for outcome in getattr(session, part)():
            outcomes.append(outcome)
            print(f"{outcome.result:8}{outcome.name:48}{outcome.detail}".rstrip(), flush=True)
    (results / "summary.json").write_text(json.dumps([o._asdict() for o in outcomes], indent=2))
    count = {
        word: sum(o.result == word for o in outcomes) for word in ("passed", "FAILED", "skipped")
    }
    print("\n" + ", ".join(f"{n} {word.lower()}" for word, n in count.items()) + f"; see {results}")
    if session.no_gpu:
        print("No NVIDIA GPU works here. `tools/dev gpu --pack FILE` makes a bundle for one.")
    return 1 if count["FAILED"] else 0 if count["passed"] else 2


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"only these: {', '.join(PARTS)}")
    parser.add_argument(
        "--pack", type=Path, metavar="FILE", help="make a .tar.gz for an offline machine"
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'; try {', '.join(PARTS)}")
    build = options.build.resolve()
    if options.pack is None:
        return run_parts(build, options.parts or list(PARTS))
    sys.path.insert(0, str(HERE.parent))
    from gpu import pack

    try:
        pack.pack(build, options.pack)
    except OSError as error:
        parser.error(f"cannot make {options.pack}: {error.strerror or error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
