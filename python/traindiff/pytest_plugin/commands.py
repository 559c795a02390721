"""Turns what a test hands to the fixture into what the program takes."""

from __future__ import annotations

import functools
import itertools
import os
import pickle
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Union

from traindiff import call
from traindiff.core import program

Command = Union[str, Sequence[Union[str, "os.PathLike[str]"]], Callable[[], object]]


def _option_words(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        option = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        for each in value if isinstance(value, (list, tuple)) else [value]:
            if each is not None and each is not False:
                yield option if each is True else f"{option}={each}"


def _added_import_path() -> list[str]:
    """What pytest and the tests have put before the standard library."""
    added = itertools.takewhile(lambda entry: not entry.endswith(".zip"), sys.path)
    return [os.path.abspath(entry) for entry in added if entry != os.path.dirname(sys.executable)]


def _import_root(module_name: str) -> list[str]:
    """In pytest's importlib mode, a test's module is not on the import path."""
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    below = os.sep + module_name.replace(".", os.sep) + ".py"
    root = path.removesuffix(below)
    return [root] if root != path and root not in sys.path else []


class Invocation:
    """One run of the program. Its commands get the Python that runs the tests."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        self._folder = self._options.pop("cwd", None)
        self._environment = dict(os.environ)
        self._put_first("PATH", [os.path.dirname(sys.executable)])
        self._environment.update(self._options.pop("env", {}))
        self._handed_over: list[call.Function] = []

    def _put_first(self, name: str, folders: list[str]) -> None:
        others = self._environment.get(name, "").split(os.pathsep)
        self._environment[name] = os.pathsep.join(dict.fromkeys(filter(None, folders + others)))

    def drop_option(self, name: str) -> None:
        self._options.pop(name, None)

    def _words_for_function(self, function: call.Function) -> list[str]:
        inner: Any = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self._put_first("PYTHONPATH", _import_root(inner.__module__) + _added_import_path())
        name = f"{inner.__module__}:{getattr(inner, '__qualname__', type(inner).__name__)}"
        words = [os.path.basename(sys.executable), "-m", "traindiff.call", name]
        if not call.can_be_imported(function):
            words.append(str(len(self._handed_over)))
            self._handed_over.append(function)
        return words

    def words_for(self, command: Command) -> list[str]:
        if isinstance(command, str):
            return ["sh", "-c", command]
        if callable(command):
            return self._words_for_function(command)
        if not isinstance(command, Sequence):
            raise TypeError(
                f"traindiff takes a shell command, a list of words or a function, not {command!r}; "
                "pass the function itself, without calling it"
            )
        return [os.fspath(word) for word in command]

    def line_for(self, command: Command) -> str:
        return command if isinstance(command, str) else shlex.join(self.words_for(command))

    def _pickled(self) -> bytes:
        try:
            return call.pickled(self._handed_over) if self._handed_over else b""
        except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError) as why:
            raise TypeError(
                f"the function cannot be sent to a fresh process: {why}; define it, and the "
                "classes that it uses, at the top of a module"
            ) from None

    def run(self, verb: str, options: list[str], commands: list[str]) -> program.Result:
        words = [*options, *_option_words(self._options), "--", *commands]
        with tempfile.TemporaryFile() as handed_over:
            handed_over.write(self._pickled())
            handed_over.flush()
            return program.run(
                verb, words, cwd=self._folder, env=self._environment, stdin=handed_over
            )
