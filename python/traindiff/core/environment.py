"""Settles between the launcher's variables and those that the script sets for itself."""

from __future__ import annotations

import os
from typing import Any

from traindiff.core import patching, settings

_held: dict[str, str] = {}
_xla_flags = list(settings.XLA_FLAGS)


def hold(name: str, value: str) -> None:
    """For an experiment: the variable keeps this value, whatever the script assigns."""
    _held[name] = value
    os.environ[name] = value


def _name(flag: str) -> str:
    return flag.partition("=")[0]


def add_xla_flag(flag: str) -> None:
    """In place of any flag of that name, such as a parent process's."""
    _xla_flags.append(flag)
    others = [
        each for each in os.environ.get("XLA_FLAGS", "").split(" ") if _name(each) != _name(flag)
    ]
    os.environ["XLA_FLAGS"] = " ".join(others)


def _with_our_flags(theirs: str) -> str:
    """Theirs come last, and win."""
    named = set(map(_name, theirs.split()))
    ours = [flag for flag in _xla_flags if _name(flag) not in named]
    return " ".join([*ours, theirs]).strip() if ours else theirs


def _assign(original: Any, environment: Any, key: Any, value: Any) -> None:
    if key == "XLA_FLAGS" and isinstance(value, str):
        value = _with_our_flags(value)
    settings.DEFAULTS.pop(key, None)
    original(environment, key, _held.get(key, value))


def _set_default(original: Any, environment: Any, key: Any, value: Any) -> Any:
    """Without the launcher, the variable would have been unset."""
    if key in settings.DEFAULTS and environment.get(key) == settings.DEFAULTS[key]:
        environment[key] = value
    return original(environment, key, value)


def install() -> None:
    patching.around(type(os.environ), "__setitem__", _assign)
    patching.around(type(os.environ), "setdefault", _set_default)
