"""Runs the script's threads one at a time, in a fixed order.

A thread keeps its turn until it waits for a lock, sleeps or ends. Queues, events, conditions and
futures are all built on locks. Threads that libraries start run freely, unless asked for.
"""

from __future__ import annotations

import _thread
import functools
import os
import queue
import selectors
import threading
import time
from typing import Any

from traindiff.core import framework_names, libraries, patching, requests, settings, sites
from traindiff.core.request_types import LibraryTurns

_sleep, _now = settings.real_sleep, settings.real_monotonic
_PAUSE = 0.0005  # seconds, when every thread is waiting for something outside
_LONGEST_SLEEP = 0.002  # while others wait for their turn


class _Ring:
    def __init__(self) -> None:
        self.gates: list[Any] = []  # one lock for each thread, open when it is its turn
        self.idle_turns = 0
        self.mine = threading.local()

    def new_gate(self) -> Any:
        gate = _thread.allocate_lock()
        gate.acquire()
        self.gates.append(gate)
        return gate

    def gate(self) -> Any:
        """The calling thread's, if it takes turns with others."""
        return getattr(self.mine, "gate", None) if len(self.gates) > 1 else None

    def _following(self, gate: Any) -> Any:
        return self.gates[(self.gates.index(gate) + 1) % len(self.gates)]

    def pass_turn(self, gate: Any) -> None:
        self.idle_turns += 1
        if self.idle_turns > len(self.gates):
            _sleep(_PAUSE)
        self._following(gate).release()
        gate.acquire()

    def leave(self) -> None:
        gate = self.mine.__dict__.pop("gate", None)
        if gate is not None:
            following = self._following(gate)
            self.gates.remove(gate)
            if following is not gate:
                following.release()


_ring = _Ring()


def _wait_in_turns(attempt: Any, timeout: float | None) -> bool | None:
    """None if the caller has no turns to take, and is to wait in the ordinary way."""
    deadline = None if timeout is None or timeout < 0 else _now() + timeout
    while (gate := _ring.gate()) is not None:
        if attempt():
            _ring.idle_turns = 0
            return True
        if deadline is not None and _now() >= deadline:
            return False
        _ring.pass_turn(gate)
    return None


class _Lock:
    def __init__(self) -> None:
        self._lock = lock = _thread.allocate_lock()
        self.release, self.locked = lock.release, lock.locked
        self._at_fork_reinit = lock._at_fork_reinit  # type: ignore[attr-defined]

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        got = _wait_in_turns(lambda: self._lock.acquire(False), timeout) if blocking else None
        return self._lock.acquire(blocking, timeout) if got is None else got

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def _is_librarys_worker(starter: Any) -> bool:
    """The threads of Python itself and of the frameworks wait where no turn can be passed."""
    if sites.user_line() is None or sites.is_importing_library():
        return False
    if sites.module_of(starter).startswith("multiprocessing.dummy"):
        return True
    is_framework = sites.module_of(starter).partition(".")[0] in framework_names.PACKAGES
    return libraries.is_library(starter.f_code.co_filename) and not is_framework


def _is_scripts_thread(thread: Any) -> bool:
    starter = sites.caller()
    if requests.has(LibraryTurns) and _is_librarys_worker(starter):
        return True
    if sites.module_of(starter) == "concurrent.futures.thread":
        return sites.user_line() is not None
    if starter is None or not sites.is_user_file(starter.f_code.co_filename):
        return False
    target = getattr(thread, "_target", None)
    # A server or a watcher from a library blocks where no turn can be passed.
    code = getattr(target or thread.run, "__code__", None)
    return code is None or sites.is_user_file(code.co_filename)


def _starting(original: Any, thread: Any) -> None:
    ring = _ring
    has_turn = hasattr(ring.mine, "gate") or not ring.gates
    if not has_turn or not _is_scripts_thread(thread):
        return _start_without_passing(original, thread)
    if not ring.gates:
        ring.mine.gate = ring.new_gate()
    run, gate = thread.run, ring.new_gate()

    def run_in_turns() -> None:
        gate.acquire()
        ring.mine.gate = gate
        try:
            run()
        finally:
            thread._traindiff_running = False
            ring.leave()

    thread.run, thread._traindiff_running = run_in_turns, True
    _start_without_passing(original, thread)


def _start_without_passing(start: Any, thread: Any) -> None:
    """How long a thread takes to start must not decide how far the others get."""
    gate = _ring.mine.__dict__.pop("gate", None)
    try:
        start(thread)
    finally:
        if gate is not None:
            _ring.mine.gate = gate


def _joining(original: Any, thread: Any, timeout: float | None = None) -> None:
    def has_ended() -> bool:
        return not getattr(thread, "_traindiff_running", thread.is_alive())

    if _wait_in_turns(has_ended, timeout) is not False:
        original(thread, timeout)


def _sleeping(original: Any, seconds: float, /) -> None:
    gate = _ring.gate()
    original(seconds if gate is None else min(seconds, _LONGEST_SLEEP))
    if gate is not None:
        _ring.pass_turn(gate)


def _selecting(original: Any, selector: Any, timeout: float | None = None) -> Any:
    ready: list[Any] = []

    def poll() -> bool:
        ready.extend(original(selector, 0))
        return bool(ready)

    waited = _wait_in_turns(poll, None if timeout is None else max(timeout, 0))
    return original(selector, timeout) if waited is None else ready


def _start_afresh() -> None:
    global _ring
    _ring = _Ring()


@functools.cache
def install() -> None:
    for name in ("Lock", "_allocate_lock"):
        patching.replace(threading, name, _Lock)
    # The versions written in Python wait on the locks above.
    patching.replace(threading, "_CRLock", None)
    patching.replace(queue, "SimpleQueue", vars(queue)["_PySimpleQueue"])
    patching.around(threading.Thread, "start", _starting)
    patching.around(threading.Thread, "join", _joining)
    for kind in {selectors.DefaultSelector, selectors.PollSelector}:
        patching.around(kind, "select", _selecting)
    patching.around(time, "sleep", _sleeping)
    patching.before(threading, "_shutdown", lambda: _ring.leave())
    os.register_at_fork(after_in_child=_start_afresh)
