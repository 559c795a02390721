"""Tells from its code that a script will not train, so that --steps can stop it at a pass."""

from __future__ import annotations

import os
import re
import sys

from traindiff.core import sites

_MAY_TRAIN = re.compile(
    rb"backward|[oO]ptim|optax|(?<!no_)grad\b|Gradient|(?<![a-z])[tT]rain(?!ed|ing\b)|fit\b|learn"
    rb"|subprocess|os\.(system|exec)|multiprocessing|importlib|runpy"
)


def _own_files() -> list[str]:
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return [path for path in loaded if isinstance(path, str) and sites.is_user_file(path)]


def _is_whole_command() -> bool:
    """A shell or another parent may train next, on what this process writes."""
    return os.path.basename(os.path.realpath(f"/proc/{os.getppid()}/exe")) == "traindiff"


def _may_train(path: str) -> bool:
    with open(path, "rb") as source:
        return _MAY_TRAIN.search(source.read()) is not None


def cannot_train() -> bool:
    return _is_whole_command() and bool(files := _own_files()) and not any(map(_may_train, files))
