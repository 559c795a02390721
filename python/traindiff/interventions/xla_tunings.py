"""Has XLA write down what its autotuning chooses, and notes that when the process ends."""

from __future__ import annotations

import os
import re
from binascii import crc32
from collections.abc import Iterator

from traindiff.core import environment, notes, settings
from traindiff.core.request_types import XlaTunings
from traindiff.observe import lifecycle

_MEASURED = re.compile(r"\b(run_time \{[^}]*\}|scratch_bytes: \d+)")
_NAME = re.compile(r'custom_call_target=\\"([^\\]+)| (dot|convolution|reduce|transpose)\(')


def choices_in(text: str) -> Iterator[tuple[str, str, str]]:
    """The kernel, problem and choice of each entry in the text form of XLA's AutotuneResults."""
    for entry in re.findall(r"^results \{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL):
        program = re.search(r'^  hlo: "(.*)"$', entry, re.MULTILINE)
        choice = re.search(r"^  result \{\n(.*?)^  \}", entry, re.MULTILINE | re.DOTALL)
        if program and choice:
            name = _NAME.search(program[1])
            yield (
                (name[1] or name[2]) if name else "a fusion",
                f"{crc32(program[1].encode()):08x}",
                " ".join(_MEASURED.sub("", choice[1]).split()),
            )


def install(_: XlaTunings) -> None:
    path = os.path.join(settings.SCRATCH, f"xla-{settings.real_pid()}.textproto")
    if len(path.split()) > 1:  # XLA splits its flags at spaces.
        return

    def note() -> None:
        if os.path.exists(path):
            with open(path, errors="replace") as results:
                for kernel, problem, choice in choices_in(results.read()):
                    notes.tuned(tuner="xla", kernel=kernel, problem=problem, choice=choice)

    environment.add_xla_flag(f"--xla_gpu_dump_autotune_results_to={path}")
    lifecycle.when_ending.append(note)
