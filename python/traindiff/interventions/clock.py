"""Gives the script a clock that moves only when it is read. Timeouts keep the real one."""

from __future__ import annotations

import functools
import threading
import time

from traindiff.core import libraries, patching, sites
from traindiff.core.request_types import Clock
from traindiff.interventions import varying
from traindiff.observe.chance import clock

_TICK_NS = 1_000_003
# It changes every field of a date, and the time under any likely modulus. Its fraction, 191/512,
# is exact as a float, so that a duration keeps its bits.
_OTHER_TIME_NS = (400 * 86400 + 3671) * 10**9 + 373_046_875
_OTHER_PACE = 997  # about a second for each reading
# These tell the time only to the user's eyes, or mix it with that of the system.
_REAL_TIME = frozenset(
    [
        "torch",
        "jax",
        "jaxlib",
        "tqdm",
        "rich",
        "filelock",
        "urllib3",
        "requests",
        "httpx",
        "huggingface_hub",
        "psutil",
    ]
)


class _Elapsed(threading.local):
    """For each thread and library on its own, so that none moves another's time."""

    def __init__(self) -> None:
        self.by_reader: dict[str, int] = {}


_is_library = functools.cache(libraries.is_library)
_elapsed = _Elapsed()
_start_ns = 0
_tick_ns = _TICK_NS


def _reader(wall: bool) -> str | None:
    frame = sites.caller()
    path = "" if frame is None else frame.f_code.co_filename
    if sites.is_user_file(path):
        return "script"
    package = sites.module_of(frame).partition(".")[0]
    return package if wall and package not in _REAL_TIME and _is_library(path) else None


def _now_ns(wall: bool) -> int | None:
    """None where the caller is to get the real time."""
    reader = _reader(wall)
    if reader is None:
        return None
    elapsed = _elapsed.by_reader.get(reader, 0)
    if varying.is_worker():  # By its line, so that a duration is still above zero.
        elapsed += _tick_ns * getattr(sites.caller(), "f_lineno", 0)
    else:
        elapsed = _elapsed.by_reader[reader] = elapsed + _tick_ns
    if varying.varies_here(Clock, aspect="pace"):
        elapsed *= _OTHER_PACE
    if varying.varies_here(Clock, aspect="earlier"):
        elapsed -= _OTHER_TIME_NS
    return _start_ns + elapsed + (_OTHER_TIME_NS if varying.varies_here(Clock) else 0)


def _sleeping(seconds: float) -> None:
    if _tick_ns == _TICK_NS and sites.is_called_by_user():
        _elapsed.by_reader["script"] = _elapsed.by_reader.get("script", 0) + int(seconds * 1e9)


def install(request: Clock) -> None:
    """With a `tick`, every duration is a multiple of it."""
    global _start_ns, _tick_ns
    _start_ns = request.start * 10**9
    _tick_ns = request.tick * 10**9 if request.tick else _TICK_NS
    clock.pinned = _now_ns
    clock.install()
    patching.before(time, "sleep", _sleeping)
