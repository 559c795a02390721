"""Helpers that several test files share."""

import fcntl
import json
import os
import re
import shutil
import stat
import subprocess
import textwrap
import time
from importlib import metadata
from pathlib import Path

import pytest
from conftest import ROOT

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="the GPU probes need nvcc")
needs_two_cores = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="one thread adds in one order"
)
# PyTorch would take one thread where the two cores are halves of one. To race, both must be awake.
TWO_THREADS = {"OMP_NUM_THREADS": "2", "MKL_DYNAMIC": "FALSE", "GOMP_SPINCOUNT": "300000"}
QUICK_XLA = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
if metadata.version("jax").startswith("0.10."):  # XLA aborts on a flag that it does not know.
    QUICK_XLA["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"


_MODULE_IN_USE = re.compile(
    r"\b(array|concurrent\.futures|datetime|gzip|json|logging|multiprocessing|os|pathlib|pickle"
    r"|random|secrets|sqlite3|sys|tarfile|time|uuid|zipfile|zlib)\."
)
_LAZY_NUMPY = """\
np = type("Lazy", (), {"__getattr__": lambda _, it: getattr(__import__("numpy"), it)})()
def save(path, numbers):
    head = repr({"descr": "<f8", "fortran_order": False, "shape": (len(numbers),)}).ljust(117)
    with open(path, "wb") as file:
        file.write(b"\\x93NUMPY\\1\\0v\\0%s\\n" % head.encode() + array.array("d", numbers))
"""


def quick_script(body):
    """For a script that is launched often: it gets `np`, `save`, and only the modules it names."""
    text = _LAZY_NUMPY + textwrap.dedent(body).lstrip("\n")
    return f"import {', '.join(sorted(set(_MODULE_IN_USE.findall(text))))}\n{text}"


def slow_but(quick, cases):
    """Parameters, of which all but the `quick` ones are left to `tools/dev score slow_tests`."""
    return [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in cases]


def copy_case(work, name):
    shutil.copytree(ROOT / "workloads" / "faults" / name, work.folder, dirs_exist_ok=True)
    return json.loads((work.folder / "case.json").read_text())


def made_once(tmp_path_factory, name, fill):
    """A folder that the first worker to ask for it fills, and that all then share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared-{name}"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            fill(folder)
    return folder


def tree_of(*folders):
    """Everything below the folders: each one's kind and mode, content or target, and time."""
    found = {}
    for folder in folders:
        for parent, subfolders, files in os.walk(folder):
            for path in (os.path.join(parent, name) for name in subfolders + files):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    found[path] = (status.st_mode, Path(path).read_bytes(), status.st_mtime_ns)
                else:
                    found[path] = (status.st_mode, os.path.islink(path) and os.readlink(path))
    return found


def start(work, *words):
    """Starts traindiff, and does not wait for it."""
    return subprocess.Popen(
        ["traindiff", *map(str, words)],
        cwd=work.folder,
        env=work.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def has_printed(out, word, run=1):
    log = out / f"run-{run:03}" / "output.log"
    return log.exists() and word in log.read_text()


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shown_on_a_terminal(work, *words):
    """What a command that succeeds writes to its standard error."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(words, cwd=work.folder, env=work.environment, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):  # Its end is an EIO.
        while part := terminal.read(65536):
            shown += part
    assert process.wait(60) == 0
    return shown.decode()


def line_of(script, comment):
    lines = script.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}"))
