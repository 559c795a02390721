"""The disk, memory and time that large trainings take under traindiff."""

from __future__ import annotations

import functools
import os
import shlex
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from extra_environments import stacks_python
from fault_cases import Report, show
from scenarios import Scratch, run_all

MIB = 1 << 20
MOST_WHEN_IDENTICAL = 20 * MIB
MOST_MEMORY = 1.02
MOST_PLAIN_RUNS = 10


def _command(*words: str) -> list[str]:
    return [stacks_python(), "large.py", *words]


def _size(scratch: Scratch, out: str) -> int:
    return int(scratch.output_of("du", "--bytes", "--summarize", out).partition("\t")[0] or 0)


def _watched(scratch: Scratch, out: str, command: str, *words: str) -> tuple[Report, int]:
    """The report, and the most that its folder held meanwhile."""
    with ThreadPoolExecutor() as pool:
        running, most = pool.submit(scratch.report, command, "--out", out, *words), 0
        while not running.done():
            most = max(most, _size(scratch, out))
            time.sleep(0.2)
    return running.result(), max(most, _size(scratch, out))


def identical(name: str, scratch: Scratch) -> bool:
    report, most = _watched(scratch, "out", "check", "--", *_command(name))
    left = _size(scratch, "out")
    is_right = report["verdict"] == "identical" and left < MOST_WHEN_IDENTICAL
    text = f"leaves {left / MIB:.1f} MiB, and held {most / MIB:.0f} MiB meanwhile"
    return show(f"{name}, identical", is_right, text, report)


def different(mebibytes: int, is_exact: bool, scratch: Scratch) -> bool:
    words = ("--disk", f"{mebibytes}M", "--", *_command("adam", "varying"))
    report, most = _watched(scratch, "out", "check", *words)
    found = (report["verdict"], report["max_abs_is_bound"], bool(report["max_abs"]))
    is_right = found == ("different", not is_exact, True) and most <= mebibytes * MIB
    text = f"held {most / MIB:.0f} MiB; the deviation is {'a bound' if found[1] else 'exact'}"
    return show(f"adam, different, --disk {mebibytes}M", is_right, text, report)


def _peak(scratch: Scratch, *command: str) -> int:
    """The resident KiB of the largest process."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=scratch.folder, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_maxrss


def memory(name: str, scratch: Scratch) -> bool:
    checked = ("traindiff", "check", "--profile", "none", "--")
    pairs = [[_peak(scratch, *each, *_command(name)) for each in ((), checked)] for _ in range(3)]
    plain, watched = (statistics.median(peaks) for peaks in zip(*pairs))
    text = f"{plain / 1024:.0f} MiB in a plain run, {watched / plain - 1:+.1%} in a check"
    return show(f"{name}, peak memory", watched <= MOST_MEMORY * plain, text, {"text": pairs})


def compared(scratch: Scratch) -> bool:
    def seconds(start: float) -> float:
        return time.monotonic() - start

    plain = []
    for _ in range(3):
        start = time.monotonic()
        _peak(scratch, *_command("lora"))
        plain.append(seconds(start))
    start, side = time.monotonic(), shlex.join(_command("lora"))
    other = f"ATEN_CPU_CAPABILITY=default {side}"  # It rounds otherwise.
    report, most = _watched(scratch, "out", "compare", "--copy-init", side, other)
    runs = seconds(start) / statistics.median(plain)
    is_right = report["verdict"] == "close" and runs <= MOST_PLAIN_RUNS
    text = f"{report['verdict']} in the time of {runs:.1f} plain runs, with {most / MIB:.0f} MiB"
    return show("lora, compare", is_right, text, report)


def main() -> bool:
    part = functools.partial
    return run_all(
        "stacks",
        {
            **{name: part(identical, name) for name in ("adam", "lora")},
            "usual_disk": part(different, 4096, True),
            "small_disk": part(different, 500, False),
            **{f"{name}_memory": part(memory, name) for name in ("adam", "lora", "jax")},
            "compare": compared,
        },
    )
