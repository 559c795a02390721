"""Takes a worker's final state although its pool terminates it.

Leaving `with Pool()` tells the workers to exit and sends SIGTERM right after, so the signal meets
a worker anywhere between handing in its last result and `os._exit`.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType

from traindiff.core import libraries, training

_WORKER_LOOPS = ("worker", "_process_worker", "_bootstrap", "_launch")
_deferred: list[int] | None = None


def _is_between_tasks(frame: FrameType | None) -> bool:
    is_in_task = False
    while frame is not None:
        path, name = frame.f_code.co_filename, frame.f_code.co_name
        if name == "__del__":
            is_in_task = False  # unless a task is further out
        elif not libraries.is_standard_library(path):
            is_in_task = is_in_task or not libraries.is_agent(path)
        elif name in _WORKER_LOOPS:
            return not is_in_task
        frame = frame.f_back
    return False


def _die(number: int) -> None:
    import signal

    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def termination_deferred() -> Iterator[None]:
    global _deferred
    received: list[int] = []
    _deferred = received
    try:
        yield
    finally:
        _deferred = None
        if received:
            _die(received[0])


def _on_terminate(number: int, frame: FrameType | None) -> None:
    if _deferred is not None:
        return _deferred.append(number)
    if _is_between_tasks(frame):
        with termination_deferred():
            training.finish()
    _die(number)


def is_child() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def outlast_shutdown() -> None:
    if not is_child():
        return
    import signal
    import threading

    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_terminate)
