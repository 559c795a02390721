"""Notes the lines that ask whether a file exists: its mere presence can steer a script."""

from __future__ import annotations

import os
import pathlib
from typing import Any

from traindiff import patching, recorder, sites


def _asking(path: Any = None, *_: Any, **__: Any) -> None:
    if isinstance(path, (str, os.PathLike)) and sites.is_called_by_user():
        recorder.note("asked", path=os.path.abspath(path), **sites.here())


def install(_: str) -> None:
    for name in ("exists", "isfile", "isdir"):
        patching.before(os.path, name, _asking)
    for name in ("exists", "is_file", "is_dir"):
        patching.before(pathlib.Path, name, _asking)
