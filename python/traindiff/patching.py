"""Puts the agent's code around other people's functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from traindiff import recorder


class _Unbound:
    """Like a built-in function, it does not become a method when a class keeps it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._function.__qualname__


def around(owner: Any, name: str, call: Callable[..., Any]) -> None:
    """Makes `owner.name(...)` run `call(original, ...)`. A missing attribute is left alone."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return call(original, *args, **kwargs)

    # pickle finds a function by these two names, and insists on finding the same object.
    if not isinstance(owner, type):
        replacement.__module__ = getattr(owner, "__name__", replacement.__module__)
        replacement.__qualname__ = name
    stays_unbound = not isinstance(owner, type) and not isinstance(original, FunctionType)
    setattr(owner, name, _Unbound(replacement) if stays_unbound else replacement)


def replace_in_native_type(native: type, name: str, value: Any) -> None:
    """For a class written in C, which refuses setattr. A subclass would fool too few callers."""
    import ctypes
    import gc

    gc.get_referents(native.__dict__)[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(native))


def before(owner: Any, name: str, observe: Callable[..., None]) -> None:
    """Shows `observe` the arguments of every call. Its failure costs only what it would see."""

    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            observe(*args, **kwargs)
        except Exception as error:
            recorder.warn(f"traindiff's agent could not watch {name}: {error!r}")
        return original(*args, **kwargs)

    around(owner, name, call)
