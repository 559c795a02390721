"""Names for processes, threads and the tasks of pools that are the same in every run.

Which worker takes a task is chance, so what a task does is the task's, and not its worker's.
"""

from __future__ import annotations

import itertools
import os
import sys
from _thread import _local
from binascii import crc32
from typing import Any

from traindiff.core import settings, sites

_LONGEST_NAME = 200


class Actor:
    def __init__(self, name: str, origin: sites.Line | None = None) -> None:
        self.name = name
        self.origin = origin  # the user's line that handed it its work
        self.streams: dict[int, Any] = {}  # the tape's
        self._children: dict[str, int] = {}

    def name_child(self, kind: str) -> str:
        """Each kind is counted by itself, so that a library's helper renames none of the others."""
        number = self._children[kind] = self._children.get(kind, 0) + 1
        # Each of a chain of timers is the child of the last.
        own = self.name if len(self.name) < _LONGEST_NAME else f"{crc32(self.name.encode()):x}"
        return f"{own}/{kind}{number}"


_thread = _local()
_process: Actor | None = None


def _kind_of_program() -> str:
    """All scripts of the user's are one kind, so that an edited copy can stand in for one."""
    words = getattr(sys, "orig_argv", sys.argv)
    if sys.argv[0] in ("-c", "-m"):
        program = words[-len(sys.argv)].partition("(")[0]
    else:
        program = "" if sites.is_user_file(sys.argv[0]) else os.path.basename(sys.argv[0])
    return f"{crc32(os.fsencode(program)):x}"


def _claimed_name() -> str:
    start = f"{settings.rank_from_environment()}-{_kind_of_program()}-"
    for number in itertools.count(1) if settings.IS_TAPED else ():
        try:
            os.mkdir(os.path.join(settings.SCRATCH, f"process-{start}{number}"))
            return f"{start}{number}"
        except FileExistsError:
            continue
        except OSError:
            break
    return start


def process() -> Actor:
    global _process
    if _process is None:
        _process = Actor(_claimed_name())
    return _process


def current() -> Actor:
    actor: Actor | None = getattr(_thread, "actor", None)
    return actor or process()


def act_as(actor: Actor | None) -> None:
    """For this thread. None makes it the process again."""
    _thread.actor = actor


def rename_process(name: str) -> None:
    global _process
    _process = Actor(name)
    act_as(None)


def _before_fork() -> None:
    _thread.child = current().name_child("p")


os.register_at_fork(before=_before_fork, after_in_child=lambda: rename_process(_thread.child))
