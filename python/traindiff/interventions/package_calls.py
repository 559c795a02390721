"""Notes the packages whose code runs after their import, so that bisect tries them first."""

from __future__ import annotations

import sys
import threading
from types import FrameType
from typing import Any

from traindiff.core import training
from traindiff.core.request_types import PackageCalls
from traindiff.observe import package_uses

_LAST_STEP = 3  # Later steps seldom call anything new, and tracing slows them.


class _Calls(threading.local):
    def __init__(self) -> None:
        self._imports = 0
        self._seen: set[object] = set()

    def entering(self, frame: FrameType, event: str, value: Any) -> Any:
        module = frame.f_globals.get("__name__")
        if frame.f_code.co_name == "_find_and_load":
            self._imports += 1
            return self._importing
        if not self._imports and isinstance(module, str) and module not in self._seen:
            self._seen.add(module)
            package_uses.add("called", module, package_uses.step_in_progress())
        return None

    def _importing(self, frame: FrameType, event: str, value: Any) -> Any:
        self._imports -= event == "return"
        return self._importing


def install(_: PackageCalls) -> None:
    entering = _Calls().entering

    def stop_in_time(step: int) -> None:
        if step >= _LAST_STEP and sys.gettrace() is entering:
            sys.settrace(None)

    threading.settrace(entering)
    sys.settrace(entering)
    training.when_step_ends.append(stop_in_time)
