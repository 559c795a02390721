"""Lets the launcher find which of a source's lines matters.

While one pinned source is followed, the lines that use it are noted, and at the lines that the
launcher chooses it gives other values. If the training then changes, one of those lines counts.
"""

from __future__ import annotations

import threading

from traindiff.core import (
    generators,
    library_calls,
    notes,
    request_types,
    requests,
    settings,
    sites,
    training,
)
from traindiff.core.request_types import Follow, Vary

_FOLLOWED = requests.last(Follow)
_VARIED = requests.last(Vary) or Vary(everywhere=False, sites=())
_noted: set[sites.Line] = set()


def is_worker() -> bool:
    """Which worker takes which task is chance. A pin that told workers apart, or counted within
    one, would add a race that the mended script does not have."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    return generators.lineage() != settings.rank_from_environment() or not in_main_thread


def is_followed(request_type: type, aspect: str = "") -> bool:
    if _FOLLOWED is None or _FOLLOWED.aspect != aspect:
        return False
    return request_types.BY_NAME[_FOLLOWED.request][0] is request_type


def is_varied(line: sites.Line) -> bool:
    return _VARIED.everywhere or sites.number_of(line) in _VARIED.sites


def note(line: sites.Line, detail: str) -> None:
    if line not in _noted:
        _noted.add(line)
        notes.source(detail=detail, step=training.state.steps, at=line, **library_calls.current())


def varies_here(request_type: type, detail: str = "", aspect: str = "") -> bool:
    line = sites.user_line() if is_followed(request_type, aspect) else None
    if line is None:
        return False
    note(line, detail)
    return is_varied(line)
