"""Times `diff` on a long recording and on one of many ranks, and measures its memory."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_SECONDS = 10
MOST_MIB = 256
RANKS = 512
ODD_RANK = 317
TENSORS_PER_RANK = int(os.environ.get("TENSORS_PER_RANK", 200))


def build(folder: Path) -> None:
    library = ROOT / "build" / "lib" / "traindiff"
    source = Path(__file__).with_name("_many_tensors.c")
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-ltraindiff"]
    subprocess.run(
        ["cc", "-O2", f"-I{ROOT}/include", source, "-o", folder / "train", *linking], check=True
    )


def record(folder: Path, out: str, *arguments: int, **variables: str) -> None:
    command = ["traindiff", "record", "--out", out, "--", "./train", *map(str, arguments)]
    environment = {**os.environ, **variables}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def record_ranks(folder: Path, out: str, odd_step: int, others_step: int) -> None:
    """One launcher for each rank, as under srun."""

    def task(rank: int) -> None:
        step = odd_step if rank == ODD_RANK else others_step
        place = {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(RANKS)}
        record(folder, out, TENSORS_PER_RANK, 100, step, **place)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(task, range(RANKS)))


def measure(label: str, folder: Path, other: str, first: tuple[int, int] | None) -> bool:
    """`first` is the rank and step at which the report must say that "a" and `other` part."""
    start = time.perf_counter()
    command = ["traindiff", "diff", "--json", "report.json", "a", other]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, mib = time.perf_counter() - start, usage.ru_maxrss / 1024
    process.returncode = os.waitstatus_to_exitcode(status)
    found = json.loads((folder / "report.json").read_text())["first_divergence"]
    is_right = process.returncode == (first is not None)
    is_right = is_right and (found and (found["rank"], found["step"])) == first
    is_met = is_right and seconds < MOST_SECONDS and mib < MOST_MIB
    print(
        f"{label:58} {seconds:5.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
        f" {mib:4.0f} MiB  {'ok' if is_met else 'MISSED' if is_right else 'WRONG'}",
        flush=True,
    )
    return is_met


def long_recording(folder: Path) -> bool:
    for out, step in (("a", 0), ("b", 0), ("c", 9000)):
        record(folder, out, 1000, 10_000, step)
    label = "1,000 tensors, 10,000 steps"
    return all(
        [
            measure(f"{label}, equal", folder, "b", None),
            measure(f"{label}, all differ", folder, "c", (0, 9000)),
        ]
    )


def many_ranks(folder: Path) -> bool:
    record_ranks(folder, "a", 0, 0)
    record_ranks(folder, "b", 60, 61)
    label = f"{RANKS} ranks, {TENSORS_PER_RANK} tensors each, 100 steps"
    return all(
        [
            measure(f"{label}, equal", folder, "a", None),
            measure(f"{label}, all differ", folder, "b", (ODD_RANK, 60)),
        ]
    )


def main() -> bool:
    results = []
    for benchmark in (long_recording, many_ranks):
        with tempfile.TemporaryDirectory(prefix="traindiff-bench-") as folder:
            build(Path(folder))
            results.append(benchmark(Path(folder)))
    return all(results)
