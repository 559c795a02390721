"""Each way to install the last commit, tried with `check` from an empty folder."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scenarios import ROOT

TRAINING = """
import torch
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(5):
    model(torch.randn(8, 4)).square().mean().backward()
    optimizer.step()
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(outside CXX)
set(CMAKE_CXX_STANDARD 20)
include({ROOT}/cmake/LibTorch.cmake)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE libtorch)
"""
# What every system that a manylinux wheel fits has.
SYSTEM_LIBRARIES = (
    "libc.",
    "libm.",
    "libz.",
    "libstdc++",
    "libgcc_s",
    "libdl.",
    "libpthread",
    "librt.",
    "libresolv",
)
# Only `doctor`'s GPU probes use these, and they are to test the machine's own.
NVIDIA_LIBRARIES = ("libcublas", "libcudart", "libcudnn")
HDF5_CASE = ROOT / "tests" / "data" / "checkpoints" / "hdf5-gzip"


def run(*words: object, **variables: str) -> str:
    environment = {**os.environ, **variables}
    command = list(map(str, words))
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{process.stdout}{process.stderr}")
    return process.stdout


def passes(label: str, program: Path, *command: object) -> bool:
    """The script runs in this Python, which the installation knows nothing of."""
    with tempfile.TemporaryDirectory() as empty:
        report = json.loads(
            run("env", "-C", empty, program, "check", "--json", "-", "--", *command)
        )
    digests = run(program, "hash", next(HDF5_CASE.glob("a.*")))
    is_right = (report["verdict"], report["steps"]) == ("identical", 5) and "total" in digests
    print(f"{label:38} {'ok   ' if is_right else 'WRONG'} {report['headline']}", flush=True)
    return is_right


def building(scratch: Path, *words: object) -> None:
    """With the paths of the developer's build, so that the compiler's cache serves this one."""
    caching = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(scratch)}
    run(*words, "--config-settings=build-dir=build", TMPDIR=str(scratch), **caching)


def with_pip(label: str, scratch: Path, *words: object) -> bool:
    programs = scratch / "environment" / "bin"
    run(sys.executable, "-m", "venv", "--clear", programs.parent)
    building(scratch, programs / "pip", "install", *words)
    run(programs / "python", "-c", "import traindiff; traindiff.log('loss', 1.0)")
    return passes(label, programs / "traindiff", sys.executable, "-c", TRAINING)


def repaired_wheel(scratch: Path, clone: Path) -> bool:
    building(scratch, clone / "tools" / "build_wheel", scratch / "repaired")
    shutil.rmtree(clone)
    (wheel,) = (scratch / "repaired").glob("*.whl")
    works = with_pip(f"a repaired wheel, {wheel.stat().st_size / 2**20:.0f} MiB", scratch, wheel)

    outside = set()
    for file in scratch.glob("environment/lib/*/site-packages/traindiff/_installed/**/*"):
        if file.is_file() and file.read_bytes().startswith(b"\x7fELF"):
            listing = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
            outside |= {
                library
                for library in re.findall(r"=> (\S+)", listing)
                if not library.startswith(str(scratch))
                and not Path(library).name.startswith(SYSTEM_LIBRARIES + NVIDIA_LIBRARIES)
            }
    print(f"{'  libraries from outside':38} {'WRONG' if outside else 'ok   '} {sorted(outside)}")
    return works and not outside and gates_with_pytest(scratch)


def gates_with_pytest(scratch: Path) -> bool:
    """The manual's test, in the environment that has the wheel, on a training in this Python."""
    programs, project = scratch / "environment" / "bin", scratch / "project"
    run(programs / "pip", "install", "pytest")
    project.mkdir()
    test = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide/pytest.md").read_text(), re.S)[0]
    (project / "test_it.py").write_text(test.replace("python ", f"{sys.executable} "))
    changed = TRAINING.replace("lr=0.1", "lr=0.2")
    results = []
    for label, training, options, status, phrase in (
        ("with no baseline", TRAINING, [], 1, "no baseline"),
        ("updating", TRAINING, ["--traindiff-update"], 0, "wrote"),
        ("after the update", TRAINING, [], 0, "1 passed"),
        ("after a change", changed, [], 1, "step 1, parameter weight"),
    ):
        (project / "train.py").write_text(training)
        command = [str(programs / "pytest"), *options]
        process = subprocess.run(command, cwd=project, capture_output=True, text=True)
        results.append(process.returncode == status and phrase in process.stdout)
        print(f"{'  pytest ' + label:38} {'ok' if results[-1] else 'WRONG ' + process.stdout}")
    return all(results)


def outside_libtorch_project(scratch: Path) -> bool:
    manual = (ROOT / "docs/reference/apis.md").read_text()
    linking, source = (
        re.findall(rf"```{language}\n(.*?)```", manual, re.S)[0] for language in ("cmake", "cpp")
    )
    (scratch / "CMakeLists.txt").write_text(PROJECT + linking)
    (scratch / "train.cpp").write_text(source)
    prefix, build = scratch / "prefix", scratch / "build"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix)
    options = (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DPython3_EXECUTABLE={sys.executable}")
    run("cmake", "-S", scratch, "-B", build, *options)
    run("cmake", "--build", build)
    return passes("cmake --install, with LibTorch", prefix / "bin" / "traindiff", build / "train")


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        clone = scratch / "clone"
        run("git", "clone", "--quiet", ROOT, clone)
        without_cuda = "--config-settings=cmake.define.TRAINDIFF_CUDA=OFF"
        ways: dict[str, Callable[[], bool]] = {
            "cmake": lambda: outside_libtorch_project(scratch),
            "pip": lambda: with_pip("pip install .", scratch, clone),
            "git": lambda: with_pip(
                "pip install git+file, no CUDA", scratch, f"git+file://{clone}", without_cuda
            ),
            "wheel": lambda: repaired_wheel(scratch, clone),
        }
        chosen = os.environ.get("CASES", ",".join(ways)).split(",")
        results = [ways[name]() for name in ways if name in chosen]
        return all(results)
