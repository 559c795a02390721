"""Notes the names of the variables that Python code looks up, so that bisect tries them first."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from traindiff.core import notes, patching
from traindiff.core.request_types import VariableReads

# Copying the environment looks up every name, with the very strings that listing it made.
_listed: dict[int, Any] = {}


def _listing(original: Any, environment: Any) -> Iterator[Any]:
    names = list(original(environment))
    _listed.clear()
    _listed.update((id(name), name) for name in names)
    return iter(names)


def _reading(environment: Any, name: Any) -> None:
    if isinstance(name, str) and id(name) not in _listed:
        notes.getenv(name=name)


def install(_: VariableReads) -> None:
    patching.around(type(os.environ), "__iter__", _listing)
    patching.before(type(os.environ), "__getitem__", _reading)
