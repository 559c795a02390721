"""The names that scripts may take from the package, or from a wheel's stand-in for it."""

from __future__ import annotations

import importlib

_MODULES = {"log": "logged_values", "compare_models": "in_memory"}


def find(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'traindiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"traindiff.{_MODULES[name]}"), name)
