"""Finds the line of the user's code behind a call."""

from __future__ import annotations

import os
import sys
from binascii import crc32
from types import FrameType, TracebackType

Site = dict[str, object]

START_FOLDER = os.getcwd()
_AGENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_is_user: dict[str, bool] = {}


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_agent(path: str) -> bool:
    return path.startswith(_AGENT)


def is_standard_library(path: str) -> bool:
    return path.startswith(("<frozen", _STANDARD_LIBRARY)) and not is_installed(path)


def is_user_file(path: str) -> bool:
    known = _is_user.get(path)
    if known is None:
        foreign = is_installed(path) or is_agent(path) or is_standard_library(path)
        known = _is_user[path] = not foreign and path.endswith(".py") and os.path.isfile(path)
    return known


def caller(skipping: str = "") -> FrameType | None:
    """The innermost frame that is not the agent's, nor of a module whose name starts so."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        skipped = skipping and module_of(frame).startswith(skipping)
        code = frame.f_code
        is_generated = code.co_filename == "<string>" and code.co_name != "<module>"  # dataclasses
        if not (skipped or is_generated or is_agent(code.co_filename)):
            break
        frame = frame.f_back
    return frame


def is_called_by_user() -> bool:
    frame = caller()
    return frame is not None and is_user_file(frame.f_code.co_filename)


def module_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__", ""))


def user_line(frame: FrameType | None = None) -> tuple[str, int] | None:
    """The innermost line of the user's files on the stack."""
    frame = frame or sys._getframe(1)
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def is_importing_library() -> bool:
    """Whether a library is being imported, at some depth below the user's code."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def shown_path(path: str) -> str:
    absolute = os.path.normpath(os.path.join(START_FOLDER, path))
    inside = absolute.startswith(START_FOLDER.rstrip(os.sep) + os.sep)
    return os.path.relpath(absolute, START_FOLDER) if inside else absolute


def number_of(line: tuple[str, int]) -> int:
    """What the launcher calls a line when it asks for something to happen there."""
    return crc32(os.fsencode(f"{line[0]}:{line[1]}"))


def describe(line: tuple[str, int] | None) -> Site:
    """The fields of a note. The launcher reads the line's text from the file."""
    if line is None:
        return {}
    return {"file": shown_path(line[0]), "line": line[1], "site": number_of(line)}


def here() -> Site:
    return describe(user_line())


def of_traceback(traceback: TracebackType | None) -> Site:
    line = None
    while traceback is not None:
        if is_user_file(traceback.tb_frame.f_code.co_filename):
            line = traceback.tb_frame.f_code.co_filename, traceback.tb_lineno
        traceback = traceback.tb_next
    return describe(line)
