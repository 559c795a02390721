"""Installs heavy programs, each in a folder of its own. As a script, those that the tests need."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

_CACHE = Path(os.environ.get("TRAINDIFF_DEV_CACHE", "~/.cache/traindiff-dev")).expanduser()


def python_with(name: str, *packages: str, inherits: bool = True) -> str:
    """A Python that has these packages, and if it `inherits`, behind them all those of this one."""
    folder = _CACHE / name
    python = folder / "bin" / "python"
    link = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)})) / "traindiff-dev.pth"
    inherited = sysconfig.get_path("purelib") if inherits else ""
    # The packages are added last, as a comment, so that a changed list is installed too.
    text = f"# {' '.join(packages)}\n{inherited}\n"
    if not link.exists() or link.read_text() != text:
        print(f"installing from PyPI: {' '.join(packages)}", flush=True)
        options = ["--without-pip"] if inherits else []
        subprocess.run([sys.executable, "-m", "venv", *options, folder], check=True)
        link.write_text(inherited)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        link.write_text(text)
    return str(python)


def optional_conda_program(package: str, program: str) -> Path | None:
    """The program from conda-forge, or else the one on PATH."""
    path = _CACHE / package / "bin" / program
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not path.exists() and installer is not None:
        print(f"installing from conda-forge: {package}", flush=True)
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [installer, "create", *options, "--prefix", path.parents[1], package], check=True
        )
    found = path if path.exists() else shutil.which(program)
    return None if found is None else Path(found)


def conda_program(package: str, program: str) -> Path:
    found = optional_conda_program(package, program)
    if found is None:
        raise SystemExit(f"install {program}, or micromamba so that it can be fetched")
    return found


def tensorflow_python() -> str:
    return python_with("tensorflow", "tensorflow-cpu", "keras")


def stacks_python() -> str:
    return python_with("stacks", "deepspeed", "peft", "torchao", "bitsandbytes", "ninja")


def libraries_python() -> str:
    """For the faults that lie in libraries. Later releases of faiss build their graph in order."""
    native = ("polars", "numba", "sentencepiece", "faiss-cpu==1.11.0", "gensim")
    others = ("gymnasium", "stable-baselines3", "papermill", "ipykernel")
    return python_with("libraries", *native, *others)


def newest_python() -> str:
    """JAX's releases soon need a newer Python than a distribution's."""
    python = conda_program("python", "python3")
    packages = (
        "torch",
        "jax",
        "flax",
        "optax",
        "equinox",
        "scikit-learn",
        "pytest",
        "pytest-xdist",
    )
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--upgrade", *packages], check=True)
    return str(python)


def julia() -> Path | None:
    return optional_conda_program("julia", "julia")


if __name__ == "__main__":
    tensorflow_python()
    julia()
