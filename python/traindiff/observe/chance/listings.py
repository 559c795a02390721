"""The order in which a folder is listed. glob, walk and pathlib go through these functions.

The tape holds each name's place among the sorted names, and so no name.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from traindiff.core import notes, patching, settings, sites, tape
from traindiff.observe import activity

_MOST_NAMES = 300_000  # in a process, since each costs a second listing and a sort

# If set, listings are sorted, and it says whether in reverse.
pinned: Callable[[], bool] | None = None

_names = 0


class _Entries:
    """What os.scandir gives: an iterator that is also a context manager."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _stream_for(path: Any) -> tape.Stream | None:
    if not settings.IS_TAPED or sites.user_line() is None or sites.is_importing_library():
        return None
    if activity.data_path("." if path is None else path) is None:
        return None
    if _names > _MOST_NAMES:
        notes.unreplayed(
            what=f"the order of folder listings, beyond {_MOST_NAMES:,} names", at=None
        )
        return None
    return tape.stream("listing", "", sites.caller())


def _exchange(stream: tape.Stream, names: list[Any]) -> list[Any]:
    global _names
    _names += len(names)
    in_order = sorted(names)
    given = (stream.upcoming() or "").split()
    if len(given) == len(names):
        names = [in_order[int(place)] for place in given]
    places = {name: str(place) for place, name in enumerate(in_order)}
    stream.note(" ".join(map(places.__getitem__, names)))
    return names


def _listing(original: Any, /, path: Any = None) -> Any:
    names = original(path)
    if pinned is not None:
        return sorted(names, reverse=pinned())
    stream = _stream_for(path)
    return names if stream is None else _exchange(stream, names)


def _scanning(original: Any, /, path: Any = None) -> Any:
    scan = original(path)
    stream = None if pinned is not None else _stream_for(path)
    if pinned is None and (stream is None or stream.upcoming() is None):
        if stream is not None:
            _exchange(stream, settings.real_listdir(path))
        return scan
    with scan:
        entries = {entry.name: entry for entry in scan}
    if stream is None:
        return _Entries(
            [entries[name] for name in sorted(entries, reverse=bool(pinned and pinned()))]
        )
    return _Entries([entries[name] for name in _exchange(stream, list(entries))])


@functools.cache
def install() -> None:
    for name, call in (("listdir", _listing), ("scandir", _scanning)):
        original = getattr(os, name)
        patching.around(os, name, call)
        if original in os.supports_fd:  # shutil and os.fwalk look it up there.
            os.supports_fd.add(getattr(os, name))
