"""The one way to change other people's functions. It notes what it could not attach to.

`name` may be a dotted path below `owner`. If it is missing, the report gets a warning, unless it
is `optional`, which is for names that only some versions have.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from traindiff.core import problems


class _Unbound:
    """Like a built-in function, it does not become a method when a class keeps it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._function.__qualname__


class _Method(_Unbound):
    """For a class of the user's. If that is pickled whole, it loads without traindiff."""

    def __init__(self, original: Callable[..., Any], call: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._function = functools.partial(call, original)
        self._original = original

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return operator.getitem, ((self._original,), 0)


def _holder(owner: Any, name: str, optional: bool) -> tuple[Any, str] | None:
    *parents, attribute = name.split(".")
    holder = functools.reduce(lambda outer, inner: getattr(outer, inner, None), parents, owner)
    if holder is not None and hasattr(holder, attribute):
        return holder, attribute
    if not optional:
        problems.warn(
            f"traindiff found no {owner.__name__}.{name} to attach to, so it may miss "
            "what happens there; this version of the library may be newer than it knows"
        )
    return None


def _set_in_native_type(native: type, name: str, value: Any) -> None:
    """For a class written in C, which refuses setattr. A subclass would fool too few callers."""
    import ctypes
    import gc

    gc.get_referents(native.__dict__)[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(native))


def replace(owner: Any, name: str, value: Any, *, optional: bool = False) -> None:
    if (found := _holder(owner, name, optional)) is None:
        return
    try:
        setattr(*found, value)
    except TypeError:
        _set_in_native_type(*found, value)


def around(owner: Any, name: str, call: Callable[..., Any], *, optional: bool = False) -> None:
    """Makes `owner.name(...)` run `call(original, ...)`."""
    if (found := _holder(owner, name, optional)) is None:
        return
    holder, attribute = found
    original = getattr(holder, attribute)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return call(original, *args, **kwargs)

    # pickle finds a function by these two names, and insists on finding the same object.
    if not isinstance(holder, type):
        replacement.__module__ = getattr(holder, "__name__", replacement.__module__)
        replacement.__qualname__ = attribute
    if isinstance(holder, type) and isinstance(vars(holder).get(attribute), staticmethod):
        return replace(holder, attribute, staticmethod(replacement))
    stays_unbound = not isinstance(holder, type) and not isinstance(original, FunctionType)
    replace(holder, attribute, _Unbound(replacement) if stays_unbound else replacement)


def for_subclasses(base: type, adapt: Callable[[type], None]) -> None:
    """Shows `adapt` each class below `base`, now and whenever one is made."""
    own = vars(base).get("__init_subclass__")

    def made(kind: Any, /, **options: Any) -> None:
        inherited: Any = super(base, kind)
        (own.__get__(None, kind) if own else inherited.__init_subclass__)(**options)
        _show(adapt, kind.__name__, kind)

    replace(base, "__init_subclass__", classmethod(made))
    waiting: list[type] = base.__subclasses__()
    while waiting:
        waiting += type.__subclasses__(kind := waiting.pop())
        _show(adapt, kind.__name__, kind)


def around_method(kind: type, name: str, call: Callable[..., Any]) -> None:
    """As `around`, once, for a plain method that `kind` itself defines."""
    if isinstance(original := vars(kind).get(name), FunctionType):
        type.__setattr__(kind, name, _Method(original, call))


def _show(observe: Callable[..., None], name: str, /, *args: Any, **kwargs: Any) -> None:
    try:
        observe(*args, **kwargs)
    except Exception as error:
        problems.warn(f"traindiff could not monitor {name}: {error!r}")


def before(owner: Any, name: str, observe: Callable[..., None], *, optional: bool = False) -> None:
    """Shows `observe` the arguments of every call. Its failure costs only what it would see."""

    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        _show(observe, name, *args, **kwargs)
        return original(*args, **kwargs)

    around(owner, name, call, optional=optional)


def after(owner: Any, name: str, observe: Callable[..., None], *, optional: bool = False) -> None:
    """As `before`, for calls that have returned. `observe` gets the result first."""

    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        _show(observe, name, result, *args, **kwargs)
        return result

    around(owner, name, call, optional=optional)
