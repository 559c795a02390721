"""Follows the lines of the user's files, in every thread."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from traindiff.core import sites

Listener = Callable[[FrameType, str, Any], None]

_listeners: list[Listener] = []


def _within(frame: FrameType, event: str, value: Any) -> Any:
    try:
        for listener in _listeners:
            listener(frame, event, value)
    except Exception:  # It would be raised in the script.
        return None
    return _within


def _entering(frame: FrameType, event: str, value: Any) -> Any:
    return _within(frame, event, value) if sites.is_user_file(frame.f_code.co_filename) else None


def follow(listener: Listener) -> None:
    """Calls `listener` as sys.settrace would, for "call", "line" and "return"."""
    _listeners.append(listener)
    threading.settrace(_entering)
    sys.settrace(_entering)
