"""The tests of capture, with the oldest PyTorch and JAX that the agent supports."""

from __future__ import annotations

import subprocess

from extra_environments import python_with
from scenarios import ROOT

PACKAGES = (
    "torch==2.0.0",
    "jax==0.4.13",
    "jaxlib==0.4.13",
    "flax==0.7.0",
    "optax==0.1.7",
    "orbax-checkpoint<0.3",
    "ml_dtypes<0.3",
    "numpy<2",
    "scipy<1.12",
    "pytest",
)
# These trainings need newer frameworks even without traindiff.
TOO_NEW = ("nnx", "compiled", "amp", "inside_backward", "fused")


def main() -> bool:
    python = python_with("oldest", *PACKAGES, inherits=False)
    chosen = " and ".join(f"not {word}" for word in TOO_NEW)
    command = [python, "-m", "pytest", "-q", "tests/e2e/test_capture.py", "-m", ""]
    command += ["-k", chosen]
    return subprocess.run(command, cwd=ROOT).returncode == 0
