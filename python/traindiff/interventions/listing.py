"""Lists folders in sorted order, or in the reverse. glob, walk and pathlib go through these."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from traindiff.core import patching, sites
from traindiff.core.request_types import Listing
from traindiff.interventions import varying

_reversed = False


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


def _is_reversed() -> bool:
    return _reversed != (not sites.is_importing_library() and varying.varies_here(Listing))


def _listing(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return sorted(original(*args, **kwargs), reverse=_is_reversed())


def _scanning(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    with original(*args, **kwargs) as entries:
        return _Entries(sorted(entries, key=lambda entry: entry.name, reverse=_is_reversed()))


def install(request: Listing) -> None:
    global _reversed
    _reversed = request.reversed
    for name, call in (("listdir", _listing), ("scandir", _scanning)):
        original = getattr(os, name)
        patching.around(os, name, call)
        if original in os.supports_fd:  # shutil and os.fwalk look it up there.
            os.supports_fd.add(getattr(os, name))
