"""The tests of capture and JAX's stacks, with the newest PyTorch and JAX that install."""

from __future__ import annotations

import subprocess

from extra_environments import newest_python
from scenarios import ROOT
from score import stacks


def main() -> bool:
    python = newest_python()
    versions = "import jax, torch; print('PyTorch', torch.__version__, 'and JAX', jax.__version__)"
    subprocess.run([python, "-c", versions], check=True)
    tests = [python, "-m", "pytest", "-q", "tests/agent", "tests/e2e/test_gpu_digests.py"]
    if subprocess.run([python, "-c", "import flax.nnx"], capture_output=True).returncode != 0:
        print("NNX is left out: the newest Flax cannot import it with this JAX")
        tests += ["-k", "not nnx"]
    has_passed = subprocess.run(tests, cwd=ROOT).returncode == 0
    of_jax = [name for name, stack in stacks.STACKS.items() if stack.script.startswith("jax")]
    return stacks.run_with(python, of_jax) and has_passed
