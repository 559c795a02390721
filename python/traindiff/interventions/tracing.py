"""Follows the lines of the user's files, in every thread."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from traindiff.core import sites

Listener = Callable[[FrameType, str, Any], None]


def follow(listener: Listener) -> None:
    """Calls `listener` as sys.settrace would, for "call", "line" and "return"."""

    def within(frame: FrameType, event: str, value: Any) -> Any:
        try:
            listener(frame, event, value)
        except Exception:  # It would be raised in the script.
            return None
        return within

    def entering(frame: FrameType, event: str, value: Any) -> Any:
        return within(frame, event, value) if sites.is_user_file(frame.f_code.co_filename) else None

    threading.settrace(entering)
    sys.settrace(entering)
