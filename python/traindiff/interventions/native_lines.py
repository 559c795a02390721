"""Keeps the user's running line in a file, where the preloaded library finds it.

Native code asks from any thread, without the interpreter's lock, and from child programs.
"""

from __future__ import annotations

import mmap
import os
from types import FrameType
from typing import Any

from traindiff.core import settings, sites
from traindiff.core.request_types import NativeLines
from traindiff.interventions import tracing

_SIZE = 512  # as in src/preload/chance_format.hpp
_slots: list[mmap.mmap] = []


def _open_slot() -> None:
    path = os.path.join(settings.SCRATCH, f"line-{settings.real_pid()}")
    with open(path, "w+b") as file:
        file.write(_slots[-1][:] if _slots else bytes(_SIZE))
        file.flush()
        _slots.append(mmap.mmap(file.fileno(), _SIZE))
    os.environ["TRAINDIFF_LINE"] = path


def _on_event(frame: FrameType, event: str, _: Any) -> None:
    line = sites.user_line(frame.f_back if event == "return" else frame)
    if line is not None:
        text = os.fsencode(sites.line_text(*line))[: _SIZE - 1]
        _slots[-1][: len(text) + 1] = text + b"\0"


def install(_: NativeLines) -> None:
    _open_slot()
    os.register_at_fork(after_in_child=_open_slot)
    tracing.follow(_on_event)
