"""Helpers that several test files share."""

import json
import os
import shutil
import subprocess
import time

import pytest
from conftest import ROOT

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUDA module needs nvcc")
needs_two_cores = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="one thread adds in one order"
)
# PyTorch would take one thread where the two cores are halves of one.
TWO_THREADS = {"OMP_NUM_THREADS": "2", "MKL_DYNAMIC": "FALSE"}


def copy_case(work, name):
    shutil.copytree(ROOT / "workloads" / "faults" / name, work.folder, dirs_exist_ok=True)
    return json.loads((work.folder / "case.json").read_text())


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
