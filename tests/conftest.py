import gc
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

gc.set_threshold(500_000)  # Collections would take a third of the time of importing frameworks.

ROOT = Path(__file__).resolve().parents[1]
BIN = ROOT / "build" / "bin"
AGENT = ROOT / "build" / "lib" / "traindiff" / "agent"
SCRIPTS = ROOT / "tests" / "scripts"
STORED = ROOT / "tests" / "stored"


class Result:
    def __init__(self, process, report):
        self.status = process.returncode
        self.stdout = process.stdout
        self.stderr = process.stderr
        self.text = process.stdout + process.stderr
        self.report = report

    def __getitem__(self, field):
        return self.report[field]

    def __repr__(self):
        return f"<status {self.status}>\n{self.text}"


class Workspace:
    """An empty working folder, with the built program and a cache of its own."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "work"
        self.folder.mkdir()
        inherited = ("HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH")
        self.environment = {name: os.environ[name] for name in inherited if name in os.environ}
        # Idle threads that spin would otherwise double the cost of each short launch.
        self.environment |= {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "0"}
        self.environment["ORT_DISABLE_TELEMETRY"] = "1"
        self.environment["PYTHONPATH"] = str(Path(__file__).parent / "quick_start")
        self.environment["XDG_CACHE_HOME"] = str(root / "cache")
        self.environment["PATH"] = f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def execute(self, *words, env=None):
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.folder,
            env={**self.environment, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
        )

    def run(self, *words, env=None):
        """Runs traindiff as it is."""
        return Result(self.execute("traindiff", *words, env=env), None)

    def report(self, command, *words, env=None):
        """Runs a traindiff command and reads its JSON report too."""
        path = self.root / "report.json"
        path.unlink(missing_ok=True)
        process = self.execute("traindiff", command, "--json", path, *words, env=env)
        assert path.exists(), process.stderr
        return Result(process, json.loads(path.read_text()))


@pytest.fixture(scope="session")
def library_digests(tmp_path_factory):
    """Shared, since each test would otherwise hash the same large libraries."""
    return tmp_path_factory.mktemp("digests")


@pytest.fixture
def work(tmp_path, library_digests):
    (tmp_path / "cache" / "traindiff").mkdir(parents=True)
    (tmp_path / "cache" / "traindiff" / "digests").symlink_to(library_digests)
    return Workspace(tmp_path)
