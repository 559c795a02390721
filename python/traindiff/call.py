"""Calls a function as a command: python -m traindiff.call MODULE:FUNCTION [NUMBER].

With a number, the function is that one of a pickled list on standard input, as the pytest plug-in
hands over those that have arguments or cannot be imported.
"""

from __future__ import annotations

import functools
import importlib
import io
import marshal
import os
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

Function = Callable[[], object]

RESULT_FILE = "traindiff-result.pkl"  # Like any file of a run, it counts and is then undone.
# pytest rewrites an assert into code that uses these.
_ASSERT_HELPERS = {"@py_builtins": "builtins", "@pytest_ar": "_pytest.assertion.rewrite"}


def can_be_imported(function: object) -> bool:
    return isinstance(function, types.FunctionType) and "<" not in function.__qualname__


def _local_function(module: str, code: bytes, cells: list[Any], defaults: Any) -> Function:
    scope = vars(importlib.import_module(module))
    for name, helper in _ASSERT_HELPERS.items():
        if name.encode() in code:
            scope[name] = importlib.import_module(helper)
    closure = tuple(map(types.CellType, cells))
    function = types.FunctionType(marshal.loads(code), scope, closure=closure)
    function.__defaults__, function.__kwdefaults__ = defaults
    return function


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, types.FunctionType) or can_be_imported(value):
            return NotImplemented
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = (value.__defaults__, value.__kwdefaults__)
        module = value.__globals__["__name__"]
        return _local_function, (module, marshal.dumps(value.__code__), cells, defaults)


def pickled(functions: Sequence[Function]) -> bytes:
    """Each by itself, so that a process imports only what its own needs."""
    parts = []
    for function in functions:
        part = io.BytesIO()
        _Pickler(part).dump(function)
        parts.append(part.getvalue())
    return pickle.dumps(parts)


def _main(name: str, number: str = "") -> None:
    if number:
        with open("/proc/self/fd/0", "rb") as handed_over:  # From its start, for each process.
            function = pickle.loads(pickle.load(handed_over)[int(number)])
    else:
        module, _, path = name.partition(":")
        function = functools.reduce(getattr, path.split("."), importlib.import_module(module))
    folder = os.getcwd()
    result = function()
    if result is not None:
        with open(os.path.join(folder, RESULT_FILE), "wb") as file:
            pickle.dump(result, file)


if __name__ == "__main__":
    _main(*sys.argv[1:])
