"""Runs traindiff on a GPU machine, and keeps each log and report."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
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


def proved(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [cause for cause in report["causes"] if cause["status"] == "proved"]


def fault_in(report: dict[str, Any], *verdicts: str) -> str:
    """A fall-back to host copies would hide a broken kernel, so it fails here."""
    copies = [text for text in report["warnings"] if "copied to the host" in text]
    if report["verdict"] not in (verdicts or ("identical",)):
        return f"{report['verdict']}: {report['error'] or report['headline']}"
    return copies[0] if copies else ""


class Session:
    def __init__(self, build: Path, results: Path) -> None:
        self.build = build
        self.results = results
        self.environment = {
            **os.environ,
            "PATH": f"{build / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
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

    def torch_script(self, name: str, script: str, has_agent: bool = True) -> Outcome:
        if obstacle := self.obstacle("PyTorch"):
            return Outcome(name, "skipped", obstacle)
        launcher = ("traindiff", "run", "--profile", "none", "--") if has_agent else ()
        failed = self.run(Path(script).stem, *launcher, sys.executable, HERE / script, show=True)
        return judged(name, f"see {Path(script).stem}.log" if failed else "")

    def workload_obstacle(self, framework: str, name: str) -> str:
        is_built = (self.build / "bin" / name).exists()
        return self.obstacle(framework) or ("" if is_built else "it was not built")
