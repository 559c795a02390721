"""The id of the process. If the script is given another, calls that take one get the real one."""

from __future__ import annotations

import builtins
import functools
import io
import os
import re
from collections.abc import Callable
from typing import Any

from traindiff.core import imports, notes, patching, settings, sites, tape

pinned: Callable[[str], int] | None = None

_real_ids: dict[int, int] = {}


def _with_real_id(original: Any, pid: Any, /, *args: Any) -> Any:
    return original(_real_ids.get(pid, pid), *args)


def _with_real_path(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and isinstance(args[0], (str, os.PathLike)):
        found = re.match(r"/proc/(\d+)(.*)", os.fsdecode(args[0]))
        if found and int(found[1]) in _real_ids:
            args = (f"/proc/{_real_ids[int(found[1])]}{found[2]}", *args[1:])
    return original(*args, **kwargs)


def _adapt_psutil(psutil: Any) -> None:
    def making(original: Any, process: Any, pid: Any = None) -> None:
        original(process, _real_ids.get(pid, pid))

    patching.around(psutil.Process, "__init__", making)


@functools.cache
def translate_ids() -> None:
    for name in ("kill", "killpg", "getpgid", "sched_getaffinity", "sched_setaffinity"):
        patching.around(os, name, _with_real_id)
    for owner, name in ((builtins, "open"), (io, "open"), (os, "listdir"), (os, "readlink")):
        patching.around(owner, name, _with_real_path)
    imports.when_imported("psutil", _adapt_psutil)


def _taped(what: str, real: int) -> int:
    stream = tape.stream("pid", what, sites.caller())
    given = int(stream.upcoming() or real)
    # A shell's `kill` would reach whoever has that id now.
    if given != real and os.path.exists(f"/proc/{given}"):
        notes.unreplayed(what="a process id that is in use", at=sites.user_line())
        given = real
    stream.note(given)
    return given


def for_script(what: str, real: int) -> int:
    if not sites.is_called_by_user():
        return real
    given = pinned(what) if pinned else _taped(what, real) if settings.IS_TAPED else real
    if given != real:
        _real_ids[given] = real
    return given


def watch(module: Any, function: str, what: str) -> None:
    patching.around(module, function, lambda original: for_script(what, original()))


def _adapt_multiprocessing(process: Any) -> None:
    real = process.BaseProcess.ident.fget

    def pid(self: Any) -> Any:
        return (
            for_script("process", real(self)) if self is process.current_process() else real(self)
        )

    for name in ("pid", "ident"):
        patching.replace(process.BaseProcess, name, property(pid))


@functools.cache
def install() -> None:
    if tape.is_given("pid"):
        translate_ids()
    watch(os, "getpid", "process")
    watch(os, "getppid", "parent")
    imports.when_imported("multiprocessing.process", _adapt_multiprocessing)
