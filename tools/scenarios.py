"""What the scorecards for clusters, resumes and front ends share."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fault_cases import FOLDER, Report, report_of, show

ROOT = FOLDER.parents[1]


class Scratch:
    """A fresh copy of one folder of workloads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def report(self, *words: object) -> Report:
        return report_of(tuple(map(str, words)), self.folder)

    def start_recording(self, out: str, *words: object) -> subprocess.Popen[bytes]:
        """`words` are the options of `record`, "--" and the command."""
        command = ["traindiff", "record", "--out", out, *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)

    def record(self, out: str, *words: object) -> int:
        return self.start_recording(out, *words).wait()

    def output_of(self, *words: object) -> str:
        command = list(map(str, words))
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout


Scenario = Callable[[Scratch], bool]


@contextmanager
def _copy_of(workloads: str) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as folder:
        yield Scratch(Path(shutil.copytree(FOLDER.parent / workloads, Path(folder) / "work")))


def outline(report: Report) -> str:
    """As "different step 6 rank 1 parameter 0.bias replica-drift", or "identical 8 steps"."""
    first = report["first_divergence"]
    if not first:
        return f"{report['verdict']} {report['steps']} steps"
    place = f"step {first['step']} rank {first['rank']} {first['kind']} {first['name']}"
    return " ".join([report["verdict"], place, *(c["id"] for c in report["causes"][:1])])


def expect(label: str, report: Report, start: str, *phrases: str) -> bool:
    """Whether the outline starts so, and the text has every phrase."""
    text = " ".join(report["text"].split())
    is_right = outline(report).startswith(start) and all(phrase in text for phrase in phrases)
    return show(label, is_right, outline(report), report)


def run_all(workloads: str, scenarios: Mapping[str, Scenario]) -> bool:
    """CASES=name,name in the environment chooses some."""
    chosen = os.environ.get("CASES", "")
    results = []
    for name, scenario in scenarios.items():
        if not chosen or name in chosen.split(","):
            with _copy_of(workloads) as scratch:
                results.append(scenario(scratch))
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
