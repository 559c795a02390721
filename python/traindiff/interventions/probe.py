"""Lets the launcher find which of a source's lines matters.

While one pinned source is probed, the lines that use it are noted, and at the lines that the
launcher chooses it gives other values. If the training then changes, one of those lines counts.
"""

from __future__ import annotations

import threading

from traindiff import generators, recorder, settings, sites, training

_PROBED = settings.INTERVENTIONS.get("probe")
_VARIED = set(settings.INTERVENTIONS.get("vary", "").split(",")) - {""}
_noted: set[tuple[str, int]] = set()


def is_worker() -> bool:
    """Which worker takes which task is chance. A pin that told workers apart, or counted within
    one, would add a race that the mended script does not have."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    return generators.lineage() != settings.rank_from_environment() or not in_main_thread


def is_probed(source: str) -> bool:
    return source == _PROBED


def is_varied(line: tuple[str, int]) -> bool:
    return bool(_VARIED) and not _VARIED.isdisjoint(["all", str(sites.number_of(line))])


def note(line: tuple[str, int], detail: str) -> None:
    if line not in _noted:
        _noted.add(line)
        recorder.note("source", detail=detail, step=training.state.steps, **sites.describe(line))


def varies_here(source: str, detail: str = "") -> bool:
    line = sites.user_line() if is_probed(source) else None
    if line is None:
        return False
    note(line, detail)
    return is_varied(line)
