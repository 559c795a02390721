"""Finds the line of the user's code behind a call."""

from __future__ import annotations

import functools
import os
import sys
from binascii import crc32
from types import FrameType, TracebackType

from traindiff.core import libraries, notebooks, settings

Line = tuple[str, int]  # a file's path, and a number in it

# With a path and ">", the file name of code that came from there in a pickle.
SHIPPED = "<dynamic-code from "

_is_user: dict[str, bool] = {}


def _origin(path: str) -> str:
    return path[len(SHIPPED) : -1] if path.startswith(SHIPPED) else path


def is_user_file(path: str) -> bool:
    known = _is_user.get(path)
    if known is None:
        foreign = libraries.is_agent(path) or libraries.is_standard_library(path)
        is_source = not foreign and path.endswith(".py") and os.path.isfile(path)
        is_own = is_source and not libraries.is_library(path)
        known = _is_user[path] = is_own or notebooks.is_cell(path) or path.startswith(SHIPPED)
    return known


def caller(skipping: str = "") -> FrameType | None:
    """The innermost frame that is not the agent's, nor of a module whose name starts so."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        skipped = skipping and module_of(frame).startswith(skipping)
        code = frame.f_code
        is_generated = code.co_filename == "<string>" and code.co_name != "<module>"  # dataclasses
        if not (skipped or is_generated or libraries.is_agent(code.co_filename)):
            break
        frame = frame.f_back
    return frame


def is_called_by_user() -> bool:
    frame = caller()
    return frame is not None and is_user_file(frame.f_code.co_filename)


def module_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__", ""))


def function_of(frame: FrameType | None) -> str:
    return "" if frame is None else frame.f_code.co_name


def user_line(frame: FrameType | None = None) -> Line | None:
    """The innermost line of the user's files on the stack."""
    frame = frame or sys._getframe(1)
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def user_stack(frame: FrameType | None = None) -> list[str]:
    """The lines of the user's files on the stack, the innermost first, as "train.py:12"."""
    frame = frame or sys._getframe(1)
    lines = []
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            lines.append(line_text(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return lines


def line_text(path: str, number: int) -> str:
    return f"{_shown_path(path)}:{number}"


def is_importing_library() -> bool:
    """Whether a library is being imported, at some depth below the user's code."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


@functools.cache
def _shown_path(path: str) -> str:
    path = _origin(path)
    if notebooks.is_cell(path):
        notebook, cell = notebooks.place_of(path)
        return f"{_shown_path(notebook)}:cell {cell}" if notebook else f"In[{cell}]"
    start = settings.START_FOLDER
    absolute = os.path.normpath(os.path.join(start, path))
    inside = absolute.startswith(os.path.join(start, ""))
    return os.path.relpath(absolute, start) if inside else absolute


def number_of(line: Line) -> int:
    """What the launcher calls a line when it asks for something to happen there."""
    return crc32(os.fsencode(line_text(*line)))


def source_of(path: str) -> list[str]:
    """The lines of a file of the user's, or of a cell."""
    import linecache

    return linecache.getlines(_origin(path))


def file_of(module: object) -> str | None:
    attributes = getattr(module, "__dict__", {})
    path = attributes.get("__file__")
    if "__file__" not in attributes and attributes.get("__name__") == "__main__":
        path = getattr(attributes.get("__loader__"), "path", None)  # A script loses it as it ends.
    return path if isinstance(path, str) else None


def all_user_files() -> list[str]:
    """Those of the modules, and the cells that have run."""
    cells = filter(notebooks.is_cell, list(getattr(sys.modules.get("linecache"), "cache", ())))
    paths = [*filter(None, map(file_of, list(sys.modules.values()))), *cells]
    return list(dict.fromkeys(filter(is_user_file, paths)))


def describe(line: Line | None) -> dict[str, object]:
    """The fields of a note. The launcher reads the line's text from the file."""
    if line is None:
        return {}
    return {"file": _shown_path(line[0]), "line": line[1], "site": number_of(line)}


def of_traceback(traceback: TracebackType | None) -> Line | None:
    line = None
    while traceback is not None:
        if is_user_file(traceback.tb_frame.f_code.co_filename):
            line = traceback.tb_frame.f_code.co_filename, traceback.tb_lineno
        traceback = traceback.tb_next
    return line
