"""Runs traindiff on the scripts with known faults in workloads/faults."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent / "workloads" / "faults"

Report = dict[str, Any]


@dataclass
class Case:
    folder: Path
    facts: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @contextlib.contextmanager
    def fresh_copy(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(shutil.copytree(self.folder, Path(scratch) / "case"))

    def report(self, *words: str, files: dict[str, str] | None = None) -> Report:
        """Runs `traindiff WORDS` in a fresh copy of the case, with `files` added."""
        with self.fresh_copy() as copy:
            for name, text in (files or {}).items():
                (copy / name).write_text(text)
            return report_of(words, copy)


def report_of(words: tuple[str, ...], folder: Path) -> Report:
    command = ["traindiff", words[0], "--quiet", "--json", "-", *words[1:]]
    start = time.monotonic()
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    report: Report = json.loads(process.stdout)
    report["text"] = process.stderr
    report["seconds"] = time.monotonic() - start
    return report


def cases(kind: str, folder: Path = FOLDER) -> list[Case]:
    """CASES=name,name in the environment chooses some."""
    chosen = os.environ.get("CASES", "")
    every = [
        Case(path.parent, json.loads(path.read_text()))
        for path in sorted(folder.glob("*/case.json"))
    ]
    return [
        c for c in every if c.facts["kind"] == kind and (not chosen or c.name in chosen.split(","))
    ]


def sound_scripts() -> list[tuple[Case, str]]:
    return [(case, "fixed.py") for case in cases("rerun")] + [
        (case, "train.py") for case in cases("clean")
    ]


def fits(found: Report, expected: dict[str, Any]) -> bool:
    """Whether a report's cause is the expected one, at its line."""
    is_at_line = (
        found["file"] == expected.get("file", "train.py") and found["line"] in expected["lines"]
    )
    return is_at_line and found["id"] in (expected["id"], *expected.get("also", ()))


def judge_proofs(case: Case, report: Report) -> tuple[bool, bool, str]:
    """Whether every cause is proved at its line; whether anything else is; and what is."""
    proved = [cause for cause in report["causes"] if cause["status"] == "proved"]
    expected = case.facts["causes"]
    is_whole = all(any(fits(found, each) for found in proved) for each in expected)
    is_misled = not all(any(fits(found, each) for each in expected) for found in proved)
    words = ", ".join(f"{it['id']} at {it['file']}:{it['line']}" for it in proved)
    return is_whole, is_misled, f"{report['launches']} launches: {words or 'nothing proved'}"


def show(label: str, is_right: bool, text: str, report: Report) -> bool:
    print(f"{label:38} {'ok   ' if is_right else 'WRONG'} {text}", flush=True)
    if not is_right:
        print(report["text"], flush=True)
    return is_right
