"""Readings of the clock."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

from traindiff.core import imports, notes, patching, settings, sites, tape

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "clock_gettime")

# Told whether the time of day is asked for, it gives nanoseconds, or None for the real time.
pinned: Callable[[bool], int | None] | None = None

_real = {name: getattr(time, f"{name}_ns") for name in _CLOCKS}
_undo: list[Callable[[], None]] = []
_offsets: dict[str, int] = {}  # of the latest reading that was given back, for each clock


def _taped_ns(clock: str, caller: Any, *args: Any) -> int:
    """Past the end of the tape, the time goes on from there."""
    now: int = _real[clock](*args)
    stream = tape.stream("clock", clock, caller)
    if (given := stream.upcoming()) is not None:
        _offsets[clock] = int(given) - now
    if stream.is_replayed or (tape.REPLAY is not None and tape.REPLAY.is_whole):
        now += _offsets.get(clock, 0)
    stream.note(now)
    return now


def _now_ns(clock: str = "time", *args: Any) -> int | None:
    """None where the caller is to get the real time, as libraries do for their timeouts."""
    if pinned is not None:
        return pinned(clock == "time")
    caller = sites.caller()
    if caller is None or not sites.is_user_file(caller.f_code.co_filename):
        return None
    return _taped_ns(clock, caller, *args) if settings.IS_TAPED else None


def _reading(clock: str, in_ns: bool, original: Any, /, *args: Any) -> Any:
    now = _now_ns(clock, *args)
    return original(*args) if now is None else now if in_ns else now / 10**9


def _converting(original: Any, seconds: Any = None, /) -> Any:
    now = _now_ns() if seconds is None else None
    return original(seconds if now is None else now / 1e9)


def _adapt_datetime(datetime: Any) -> None:
    def adapt(owner: type, name: str) -> None:
        real = vars(owner)[name]

        def dating(cls: Any, *args: Any, **kwargs: Any) -> Any:
            now = _now_ns()
            if now is None:
                return real(cls, *args, **kwargs)
            if name == "utcnow":
                return cls.fromtimestamp(now / 1e9, datetime.timezone.utc).replace(tzinfo=None)
            return cls.fromtimestamp(now / 1e9, *args, **kwargs)

        dating.__name__ = name  # by which pickle finds the method again
        _undo.append(functools.partial(patching.replace, owner, name, real))
        patching.replace(owner, name, classmethod(dating))

    adapt(datetime.date, "today")
    for name in ("now", "utcnow"):
        adapt(datetime.datetime, name)


def _step_aside() -> None:
    """time-machine writes into the built-in functions themselves, and would crash on ours."""
    import datetime  # noqa: F401  so that it is not adapted later

    notes.unreplayed(what="the clock, which time-machine has taken over", at=None)
    for undo in _undo:
        undo()


@functools.cache
def install() -> None:
    local_time = time.localtime

    def formatting(original: Any, pattern: str, *moment: Any) -> Any:
        now = None if moment else _now_ns()
        return original(pattern, *(moment if now is None else [local_time(now / 1e9)]))

    _undo.append(functools.partial(vars(time).update, dict(vars(time))))
    imports.around_import("time_machine", _step_aside, lambda _: None)
    patching.around(time, "strftime", formatting)
    for name in _CLOCKS:
        patching.around(time, name, functools.partial(_reading, name, False))
        patching.around(time, f"{name}_ns", functools.partial(_reading, name, True))
    for name in ("localtime", "gmtime", "ctime"):
        patching.around(time, name, _converting)
    imports.when_imported("datetime", _adapt_datetime)
