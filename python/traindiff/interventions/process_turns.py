"""Runs the script and the processes that it starts one at a time, in a fixed order.

A process keeps its turn until its main thread waits for a lock, a pipe or a child, sleeps or ends.
"""

from __future__ import annotations

import mmap
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from traindiff.core import imports, patching, settings
from traindiff.core.request_types import ProcessTurns
from traindiff.observe import activity

_SEATS = 1024
_PAUSE = 0.0002  # seconds between two looks at the turn
_LONGEST_SLEEP = 0.002
_LONGEST_SEND = 0.1
_EMPTY, _STARTING = 0, -1  # in place of a seat's pid


class _Table:
    """Shared by all: the seat whose turn it is, how many have been taken, and the pid on each."""

    def __init__(self, path: str, seat: int) -> None:
        self.path, self.seat, self.pid = path, seat, settings.real_pid()
        with open(path, "a+b") as file:
            file.truncate(8 * (2 + _SEATS))
            numbers = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._head, self._pids = numbers[:2], numbers[2:]
        self._head[1] = max(self._head[1], 1)
        self._pids[seat] = self.pid

    def new_seat(self) -> int:
        seat = self._head[1]
        self._pids[seat] = _STARTING
        self._head[1] += 1
        return int(seat)

    def seat_at(self, seat: int, pid: int) -> None:
        if self._pids[seat] == _STARTING:
            self._pids[seat] = pid

    def _following(self, seat: int) -> int:
        others = ((seat + step) % self._head[1] for step in range(1, self._head[1] + 1))
        return next((each for each in others if self._pids[each] != _EMPTY), seat)

    def _has_died(self, seat: int) -> bool:
        try:
            with open(f"/proc/{self._pids[seat]}/stat") as status:
                return status.read().rpartition(") ")[2].startswith("Z")
        except OSError:
            return bool(self._pids[seat] != _STARTING)

    def await_turn(self) -> None:
        while (holder := self._head[0]) != self.seat:
            is_next = self._following(holder) == self.seat
            # It may have passed the turn on just before it died.
            if is_next and self._has_died(holder) and self._head[0] == holder:
                self._pids[holder], self._head[0] = _EMPTY, self.seat
            settings.real_sleep(_PAUSE)

    def pass_turn(self) -> None:
        self._head[0] = self._following(self.seat)
        settings.real_sleep(_PAUSE)
        self.await_turn()

    def has_left(self, seat: int) -> bool:
        return bool(self._pids[seat] == _EMPTY)

    def leave(self) -> None:
        self._pids[self.seat] = _EMPTY
        self._head[0] = self._following(self.seat)


_table: _Table | None = None
_sent = 0


def _own_table() -> _Table | None:
    """None in a thread or a forked child that has no seat."""
    is_seated = _table is not None and _table.pid == settings.real_pid()
    return _table if is_seated and threading.current_thread() is threading.main_thread() else None


def _wait_in_turns(is_ready: Callable[[], Any], timeout: float | None) -> bool | None:
    """None if the caller has no turns to take."""
    deadline = None if timeout is None else settings.real_monotonic() + timeout
    while (table := _own_table()) is not None:
        if is_ready():
            return True
        if deadline is not None and settings.real_monotonic() >= deadline:
            return False
        table.pass_turn()
    return None


def _starting(original: Any, process: Any) -> None:
    global _table
    if not activity.starts_own_workers():
        return original(process)  # type: ignore[no-any-return]
    if _own_table() is None:
        _table = _Table(os.path.join(settings.SCRATCH, f"turns-{settings.real_pid()}"), 0)
    assert _table is not None
    process._traindiff_seat = (_table.path, seat := _table.new_seat())
    original(process)
    _table.seat_at(seat, process._popen.pid)


def _running(original: Any, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    global _table
    if not hasattr(process, "_traindiff_seat"):
        return original(process, *args, **kwargs)
    table = _table = _Table(*process._traindiff_seat)
    table.await_turn()
    try:
        return original(process, *args, **kwargs)
    finally:
        _table = None
        table.leave()


def _joining(original: Any, process: Any, timeout: float | None = None) -> None:
    table = _own_table()
    if table is None or not hasattr(process, "_traindiff_seat"):
        return original(process, timeout)  # type: ignore[no-any-return]
    if _wait_in_turns(lambda: table.has_left(process._traindiff_seat[1]), timeout):
        original(process, timeout)


def _adapt_processes(process: Any) -> None:
    patching.around(process.BaseProcess, "start", _starting)
    patching.around(process.BaseProcess, "_bootstrap", _running)
    patching.around(process.BaseProcess, "join", _joining)


def _adapt_locks(synchronize: Any) -> None:
    def give_methods(_: Any, lock: Any) -> None:
        real = lock._semlock.acquire

        def acquire(block: bool = True, timeout: float | None = None) -> Any:
            got = _wait_in_turns(lambda: real(False), timeout) if block else None
            return real(block, timeout) if got is None else got

        lock.acquire = acquire

    patching.after(synchronize.SemLock, "_make_methods", give_methods)
    patching.replace(synchronize.SemLock, "__enter__", lambda lock: lock.acquire())


def _count_sent(*_: Any) -> None:
    global _sent
    _sent += 1


def _putting(original: Any, /, *args: Any, **kwargs: Any) -> None:
    """A queue sends from a thread, and the next in turn must find what was put. A full pipe is
    not waited for."""
    before, deadline = _sent, settings.real_monotonic() + _LONGEST_SEND
    original(*args, **kwargs)
    while _own_table() is not None and _sent == before and settings.real_monotonic() < deadline:
        settings.real_sleep(_PAUSE / 4)


def _adapt_connections(connection: Any) -> None:
    wait = connection.wait

    def waiting(_: Any, /, object_list: Any, timeout: float | None = None) -> Any:
        waited = _wait_in_turns(lambda: wait(object_list, 0), timeout)
        return wait(object_list, timeout if waited is None else 0)

    def receiving(pipe: Any, *_: Any) -> None:
        _wait_in_turns(lambda: wait([pipe], 0), None)

    patching.around(connection, "wait", waiting)
    patching.after(connection.Connection, "_send_bytes", _count_sent)
    patching.before(connection.Connection, "_recv_bytes", receiving)


def _sleeping(original: Any, seconds: float, /) -> None:
    table = _own_table()
    original(seconds if table is None else min(seconds, _LONGEST_SLEEP))
    if table is not None:
        table.pass_turn()


def install(_: ProcessTurns) -> None:
    imports.when_imported("multiprocessing.process", _adapt_processes)
    imports.when_imported("multiprocessing.synchronize", _adapt_locks)
    imports.when_imported("multiprocessing.connection", _adapt_connections)
    imports.when_imported(
        "multiprocessing.queues", lambda it: patching.around(it.Queue, "put", _putting)
    )
    patching.around(time, "sleep", _sleeping)
