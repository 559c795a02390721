"""Records scripts of workloads/faults for tests/stored. Give it their names."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path

from fault_cases import FOLDER, cases, report_of

STORED = FOLDER.parents[1] / "tests" / "stored" / "faults"


def _store_logs(run: Path, target: Path) -> None:
    """Without the values, and without what describes this machine."""
    shutil.copytree(run / "processes", target / "processes")
    shutil.copy(run / "saved.files", target)
    manifest = json.loads((run / "manifest.json").read_text())
    manifest |= {"directory": "/home/user", "environment": {}}
    (target / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


def store_pair(name: str, runs: Path) -> None:
    """The first run, and the first that differs from it."""
    first, *others = sorted(runs.glob("run-*"))
    for other in others:
        if report_of(("diff", str(first), str(other)), runs)["verdict"] == "different":
            shutil.rmtree(STORED / name, ignore_errors=True)
            _store_logs(first, STORED / name / "a")
            return _store_logs(other, STORED / name / "b")
    raise SystemExit(f"the runs of {name} did not differ; try again")


def main() -> None:
    for case in cases("rerun"):
        if case.name in sys.argv[1:]:
            with tempfile.TemporaryDirectory() as runs:
                options = ("--profile", "none", "--runs", "12", "--out", runs)
                case.report("check", *options, "--", "python", "train.py")
                store_pair(case.name, Path(runs))


if __name__ == "__main__":
    main()
