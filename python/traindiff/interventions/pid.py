"""Gives the script process and thread ids that repeat, and that all workers of a rank share."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

from traindiff.core import imports, patching, settings, sites
from traindiff.core.request_types import Pid
from traindiff.interventions import varying

# Above Linux's largest pid, so that a stray signal reaches no process.
_FIRST_ID = 1 << 23

_real_ids: dict[int, int] = {}


def _pinned(real: int, number: int) -> int:
    if not sites.is_called_by_user():
        return real
    pinned = (
        _FIRST_ID
        + 4 * settings.rank_from_environment()
        + number
        + (1237 if varying.varies_here(Pid) else 0)
    )
    _real_ids[pinned] = real
    return pinned


def _id_from(offset: int, original: Any) -> int:
    return _pinned(original(), offset)


def _with_real_id(original: Any, pid: Any, /, *args: Any) -> Any:
    return original(_real_ids.get(pid, pid), *args)


def _adapt_multiprocessing(process: Any) -> None:
    real = process.BaseProcess.ident.fget

    def pid(self: Any) -> Any:
        is_own = self is process.current_process()
        return _pinned(real(self), 0) if is_own else real(self)

    for name in ("pid", "ident"):
        patching.replace(process.BaseProcess, name, property(pid))


def install(_: Pid) -> None:
    patching.around(os, "getpid", functools.partial(_id_from, 0))
    patching.around(os, "getppid", functools.partial(_id_from, 1))
    for name in ("get_ident", "get_native_id"):
        patching.around(threading, name, functools.partial(_id_from, 2))
    for name in ("kill", "getpgid", "sched_getaffinity", "sched_setaffinity"):
        patching.around(os, name, _with_real_id)
    imports.when_imported("multiprocessing.process", _adapt_multiprocessing)
