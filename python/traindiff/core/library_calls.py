"""Where in a library something happens, and which argument of the user's call could seed it."""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any, TypedDict

from traindiff.core import libraries, sites, variables

_SEED_NAMES = ("seed", "random_state", "random_seed", "rng", "random_number_seed")
_MOST_WRAPPERS = 4  # decorators, between the user's line and the function that it names


class Use(TypedDict, total=False):
    """Fields of the notes that have them."""

    library: str
    call: str
    argument: str


def _frames_below_user() -> list[FrameType]:
    """The innermost first."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not sites.is_user_file(path := frame.f_code.co_filename):
        is_ours = libraries.is_agent(path) or libraries.is_standard_library(path)
        if not is_ours and path.endswith(".py"):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _missing_seed(frame: FrameType) -> tuple[str, str] | None:
    """The function as module:name, and its parameter. That may be one of the object's maker."""
    code, values = frame.f_code, variables.locals_of(frame)
    parameters = _parameters(code)
    instance = values.get("self") if parameters[:1] == ("self",) else None
    kind: Any = type(instance)
    owner = f"{sites.module_of(frame)}:"
    if instance is not None:
        owner = f"{kind.__module__}:{kind.__qualname__}."
    for name in _SEED_NAMES:
        if name in parameters and values.get(name, 0) is None:
            return owner + code.co_name, name
    maker = getattr(kind.__init__, "__code__", None)
    for name in _SEED_NAMES:
        if (
            maker
            and name in _parameters(maker)
            and getattr(instance, "__dict__", {}).get(name) is None
        ):
            return owner + "__init__", name
    return None


def _text_of(frame: FrameType) -> str:
    path = frame.f_code.co_filename
    top = path.rfind(f"/{sites.module_of(frame).partition('.')[0]}/")
    shown = path[top + 1 :] if top >= 0 else path.rpartition("/")[2]
    return f"{shown}:{frame.f_lineno} in {frame.f_code.co_name}"


def current() -> Use:
    """Empty where the user's own line is the innermost."""
    frames = _frames_below_user()
    if not frames:
        return {}
    use: Use = {"library": _text_of(frames[0])}
    for frame in frames[::-1][:_MOST_WRAPPERS]:
        if (missing := _missing_seed(frame)) is not None:
            use["call"], use["argument"] = missing
            break
    return use
