"""Keeps the step by which each top-level module was in use, so that suspects can be ranked."""

from __future__ import annotations

import sys
from types import FunctionType, ModuleType
from typing import Literal

from traindiff.core import sites, training

Use = Literal["loaded", "named", "called"]

_MODULE_OF_CLASS = vars(type)["__module__"]

_first_steps: dict[tuple[Use, str], int] = {}
_modules_seen = 0
_listed = 0


def add(use: Use, module: str, step: int) -> None:
    _first_steps.setdefault((use, module.partition(".")[0]), step)


def step_in_progress() -> int:
    return training.state.steps + 1 if training.state.has_step_zero else 0


def add_loaded(step: int) -> None:
    global _modules_seen
    if _modules_seen != len(sys.modules):
        _modules_seen = len(sys.modules)
        for name in list(sys.modules):
            if "." not in name:
                add("loaded", name, step)


def _home_of(value: object) -> object:
    """Asks the value nothing, since a lazy one would import what it stands for."""
    if issubclass(type(value), ModuleType):
        return object.__getattribute__(value, "__dict__").get("__name__")
    if type(value) is FunctionType:
        return value.__module__
    try:
        return _MODULE_OF_CLASS.__get__(value if issubclass(type(value), type) else type(value))
    except AttributeError:
        return None


def _add_named(step: int) -> None:
    for module in list(sys.modules.values()):
        path = sites.file_of(module)
        if path is not None and "-packages/" not in path and sites.is_user_file(path):
            for home in map(_home_of, list(module.__dict__.values())):
                if isinstance(home, str):
                    add("named", home, step)


def new_records() -> list[str]:
    """See src/launch/provenance/loaded_files.hpp."""
    global _listed
    add_loaded(step_in_progress())
    _add_named(step_in_progress())
    new, _listed = list(_first_steps.items())[_listed:], len(_first_steps)
    return [f"U{use} {step} {name}" for (use, name), step in new]
