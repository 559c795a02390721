"""Holds up threads, tasks and processes by chance, so that a rare race shows more often."""

from __future__ import annotations

import sys
from typing import Any

from traindiff.core import imports, patching, settings, sites
from traindiff.core.request_types import Jostle
from traindiff.observe.chance import tasks

_LONGEST_PAUSE = 0.03  # seconds
_MOST_SECONDS = 1.0  # in a process, after which only the shortest pauses are left
_spent = 0.0


def _pause(*_: Any, **__: Any) -> None:
    """Most are short, since races come at every scale."""
    global _spent
    share = (settings.real_urandom(1)[0] / 255) ** 3
    seconds = share * (_LONGEST_PAUSE if _spent < _MOST_SECONDS else _LONGEST_PAUSE / 100)
    _spent += seconds
    settings.real_sleep(seconds)


def _pause_user(*_: Any, **__: Any) -> None:
    if sites.is_called_by_user():
        _pause()


def _pause_at(module: str, pause: Any, *functions: str) -> None:
    def adapt(loaded: Any) -> None:
        for function in functions:
            patching.before(loaded, function, pause)

    imports.when_imported(module, adapt)


def install(_: Jostle) -> None:
    sys.setswitchinterval(1e-4)
    tasks.when_task_begins.append(_pause)
    _pause_at("threading", _pause, "Thread.run")
    _pause_at("threading", _pause_user, "Thread.join", "Thread.start")
    _pause_at("queue", _pause_user, "Queue.put", "Queue.get")
    _pause_at("multiprocessing.process", _pause, "BaseProcess.run")
    _pause_at("multiprocessing.queues", _pause_user, "Queue.put", "Queue.get")
