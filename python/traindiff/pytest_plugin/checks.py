"""What the fixture can do."""

from __future__ import annotations

import os
from typing import Any

import pytest

from traindiff.core.program import Result
from traindiff.pytest_plugin.baselines import BaselineBook
from traindiff.pytest_plugin.commands import Command, Invocation


def _passed(result: Result, advice: str = "") -> Result:
    if not result:
        pytest.fail(result.text + advice, pytrace=False)
    return result


class Checks:
    """Each method fails the test with traindiff's report, unless the verdict is identical or close.

    Keyword arguments are the command's options, as `steps=20`; and `cwd` and `env`.
    """

    def __init__(self, book: BaselineBook, test: Any, updates: bool, per_machine: bool) -> None:
        self._book = book
        self._test = test
        self._updates = updates
        self._per_machine = per_machine
        self._labels: list[str] = []

    def check(self, command: Command, **options: Any) -> Result:
        """Runs it twice, and wants equal bits."""
        invocation = Invocation(options)
        return _passed(invocation.run("check", [], invocation.words_for(command)))

    def baseline(self, command: Command, name: str = "", **options: Any) -> Result:
        """Wants the bits of the test's stored run. A `name` tells several of one test apart."""
        label = name or (str(len(self._labels) + 1) if "" in self._labels else "")
        if label in self._labels:
            raise ValueError(f"this test has two baselines named {label!r}; rename one")
        self._labels.append(label)
        path = self._book.path_for(self._test, label, self._per_machine)
        is_folder = self._per_machine or path.is_dir()
        chosen = ["--baseline", f"{path}{os.sep if is_folder else ''}"]
        invocation = Invocation(options)
        words = invocation.words_for(command)
        if self._updates:
            result = _passed(invocation.run("check", [*chosen, "--update"], words))
            self._book.note_written(result.report["notes"][0])
            return result
        if not path.exists():
            message = f"there is no baseline {path}; write it with: pytest --traindiff-update"
            pytest.fail(message, pytrace=False)
        invocation.drop_option("values")  # It says only what an update is to keep.
        advice = "\nTo make this run the baseline: pytest --traindiff-update"
        return _passed(invocation.run("check", chosen, words), advice)

    def resume(self, straight: Command, first: Command, *rest: Command, **options: Any) -> Result:
        """Wants the bits of the `straight` run from the others, which run one after another."""
        invocation = Invocation(options)
        whole, *parts = map(invocation.line_for, (straight, first, *rest))
        resumed = " && ".join(f"({part})" for part in parts) if rest else parts[0]
        return _passed(invocation.run("compare", ["--exact"], [whole, resumed]))

    def compare(self, a: Command, b: Command, **options: Any) -> Result:
        """Wants two commands to train, or to run a model, alike up to rounding."""
        invocation = Invocation(options)
        return _passed(invocation.run("compare", [], [*map(invocation.line_for, (a, b))]))
