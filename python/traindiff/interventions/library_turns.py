"""Has the Python threads of libraries take turns, as `turns.py` says."""

from __future__ import annotations

from traindiff.core.request_types import LibraryTurns
from traindiff.interventions import turns


def install(_: LibraryTurns) -> None:
    turns.install()
