"""Takes the final state however the process ends."""

from __future__ import annotations

import atexit
import os
import sys
from _thread import get_ident
from collections.abc import Callable
from typing import Any

from traindiff.core import (
    generators,
    imports,
    notes,
    patching,
    problems,
    settings,
    sites,
    training,
)
from traindiff.observe import activity, pool_workers, software

when_ending: list[Callable[[], None]] = []
when_only_children_trained: list[Callable[[], None]] = []
has_called_model = False


def _at_exit() -> None:
    error = getattr(sys, "last_value", None)
    # Test runners and notebooks set last_value too, but with a traceback that starts inside them.
    traceback = getattr(error, "__traceback__", None)
    if error is None or traceback is None or traceback.tb_frame.f_back is not None:
        return _end("")
    notes.exception(name=type(error).__name__, at=sites.of_traceback(traceback))
    _end(f"a training process failed with {type(error).__name__}")


def _children_have_trained() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is not None:
        return False
    try:
        folder = os.path.join(settings.RECORDING, "processes")
        logs = [name for name in settings.real_listdir(folder) if name.startswith("rank")]
        trainings = [os.stat(os.path.join(folder, name)).st_mtime_ns for name in logs]
    except OSError:
        return False
    return any(time > settings.STARTED_NS for time in trainings)


def _end(failure: str) -> None:
    with pool_workers.termination_deferred():
        _record_end(failure)


def _record_end(failure: str) -> None:
    if not training.state.trainers and not failure and _children_have_trained():
        for callback in when_only_children_trained:
            callback()
    for callback in when_ending:
        callback()
    has_results = activity.has_written() or has_called_model
    if not training.state.trainers and (has_results or pool_workers.is_child()):
        # The evidence for a run that shows only in its files or outputs, or takes a worker's.
        generators.fingerprints(0, training.state.passes)
    if not training.state.trainers and has_results:
        software.note()
    training.finish(failure)
    if training.state.trainers:
        try:
            software.note_files()  # It has imported more since its first step.
        except Exception as error:
            problems.warn(f"the loaded modules could not be listed: {error!r}")


def _before_hard_exit(status: int) -> None:
    """multiprocessing's children leave through os._exit, which skips atexit."""
    _end(f"a training process exited with status {status}" if status else "")


def _before_thread_failure(failure: Any) -> None:
    if get_ident() == training.state.thread and not issubclass(failure.exc_type, SystemExit):
        training.finish(f"a training thread failed with {failure.exc_type.__name__}")


def _before_exec(*_: Any) -> None:
    _end("")


def install() -> None:
    atexit.register(_at_exit)  # Registered first, so it runs after the script's own handlers.
    patching.before(os, "_exit", _before_hard_exit)
    patching.before(os, "execv", _before_exec)
    patching.before(os, "execve", _before_exec)
    imports.when_imported(
        "threading", lambda it: patching.before(it, "excepthook", _before_thread_failure)
    )
    training.when_training_starts.append(pool_workers.outlast_shutdown)
    # The log should be current when the command is killed.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(line_buffering=True)
