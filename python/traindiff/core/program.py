"""Runs the program that this package came with."""

from __future__ import annotations

import json
import os
import subprocess
from typing import Any, NamedTuple

_PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../../../../bin/traindiff")


class Result(NamedTuple):
    verdict: str
    text: str  # as the command prints it
    report: dict[str, Any]  # as --json writes it

    def __bool__(self) -> bool:
        return self.verdict in ("identical", "close")


def run(command: str, words: list[str], **settings: Any) -> Result:
    """`settings` are those of subprocess.run."""
    process = subprocess.run(
        [os.path.normpath(_PROGRAM), command, "--quiet", "--json", "-", *words],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        **settings,
    )
    if not process.stdout:
        return Result(
            "error", f"{process.stderr}traindiff exited with status {process.returncode}", {}
        )
    report = json.loads(process.stdout)
    return Result(report["verdict"], process.stderr, report)
