"""Tells from its code that a script will not train, so that --steps can stop it at a pass."""

from __future__ import annotations

import functools
import os
import re
import sys

from traindiff.core import sites

_MAY_TRAIN = re.compile(
    rb"backward|[oO]ptim|optax|(?<!no_)grad\b|Gradient|(?<![a-z])[tT]rain(?!ed|ing\b)|fit\b|learn"
    rb"|subprocess|os\.(system|exec)|multiprocessing|importlib|runpy"
)
_RUNS_MODEL = re.compile(rb"no_grad|[iI]nference|\.(eval|generate|predict|encode|apply)\(|pipeline")


def _own_files() -> list[str]:
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return [path for path in loaded if isinstance(path, str) and sites.is_user_file(path)]


def _is_whole_command() -> bool:
    """A shell or another parent may train next, on what this process writes."""
    return os.path.basename(os.path.realpath(f"/proc/{os.getppid()}/exe")) == "traindiff"


def _source_of(path: str) -> bytes:
    with open(path, "rb") as source:
        return source.read()


@functools.cache
def cannot_train() -> bool:
    """A script that only starts a library says nothing either way."""
    code = b"\n".join(map(_source_of, _own_files())) if _is_whole_command() else b""
    return bool(_RUNS_MODEL.search(code)) and not _MAY_TRAIN.search(code)
