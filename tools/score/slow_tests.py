"""The live variants of tests whose rules `tools/dev test` covers in quicker ways."""

from __future__ import annotations

import subprocess
import sys

from scenarios import ROOT


def main() -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "--numprocesses", "auto", "-m", "slow"]
    return subprocess.run(command, cwd=ROOT).returncode == 0
