"""Finds the lines that draw from a global generator before the script seeds it.

Each such line can have a stream of its own, so that varying one leaves the others' numbers alone.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

from traindiff.core import generators, imports, sites
from traindiff.core.request_types import Draws
from traindiff.interventions import tracing, varying


class _Streams:
    def __init__(self, name: str, only_notes: bool) -> None:
        self._name = name
        self._only_notes = only_notes
        self._line: sites.Line | None = None
        self._state_at_entry: int | None = None
        self._draws: dict[sites.Line, int] = {}

    def on_event(self, frame: FrameType, event: str, _: Any) -> None:
        generator = generators.known.get(self._name)
        if generator is None or generator.seeded_by_script:
            self._line = None
            return
        if self._line is not None and generator.fingerprint() != self._state_at_entry:
            varying.note(self._line, self._name)
            self._draws[self._line] = self._draws.get(self._line, 0) + 1
        # After a return, the caller's line goes on.
        line = sites.user_line(frame.f_back if event == "return" else frame)
        self._line = line if event != "return" or frame.f_back is not None else None
        if self._line is not None:
            key = (
                sites.number_of(self._line),
                self._draws.get(self._line, 0),
                generators.lineage(),
            )
            if not self._only_notes:
                generator.seed(hash((*key, varying.is_varied(self._line))) % 2**32)
            self._state_at_entry = generator.fingerprint()


def _import_with_library(name: str) -> None:
    """NumPy imports its generator at first use, which would be in the middle of a drawing line."""
    if name == "numpy":
        imports.when_imported("numpy", lambda numpy: numpy.random)


def install(request: Draws) -> None:
    _import_with_library(request.generator)
    tracing.follow(_Streams(request.generator, request.only_notes).on_event)
