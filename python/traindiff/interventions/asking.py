"""Notes the lines that ask whether a file exists: its mere presence can steer a script."""

from __future__ import annotations

import os
from typing import Any

from traindiff.core import imports, notes, patching, sites
from traindiff.core.request_types import Asking


def _asking(path: Any = None, *_: Any, **__: Any) -> None:
    if isinstance(path, (str, os.PathLike)) and sites.is_called_by_user():
        notes.asked(path=os.path.abspath(path), at=sites.user_line())


def _adapt_pathlib(pathlib: Any) -> None:
    for name in ("exists", "is_file", "is_dir"):
        patching.before(pathlib.Path, name, _asking)


def install(_: Asking) -> None:
    for name in ("exists", "isfile", "isdir"):
        patching.before(os.path, name, _asking)
    imports.when_imported("pathlib", _adapt_pathlib)
