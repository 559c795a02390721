"""Names the baselines of tests, and finds those that no test uses any more."""

from __future__ import annotations

import re
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

_FOLDER = "__baselines__"
_EXTENSION = ".baseline"
_BEFORE_LABEL = "@"
_LONGEST_NAME = 100
_FROM_WORKER = "traindiff"


def _file_name(text: str) -> str:
    """Two texts never share one."""
    safe = re.sub(r"[^\w.\[\]=,+-]", "_", text, flags=re.ASCII)[:_LONGEST_NAME]
    checksum = zlib.crc32(text.encode(errors="surrogatepass"))
    return text if safe == text else f"{safe}~{checksum:08x}"


def _stem_of(test: pytest.Item) -> Path:
    names = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    return Path(
        test.path.parent, _FOLDER, test.path.stem, _file_name(".".join([*names, test.name]))
    )


def _without_extension(path: Path) -> str:
    return str(path).removesuffix(".safetensors").removesuffix(_EXTENSION)


class BaselineBook:
    """A plug-in. Under xdist each worker has one, and hands its lists to the controller's."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._collected: set[str] = set()  # these three hold paths without an extension
        self._passed: set[str] = set()
        self._used: set[str] = set()
        self._written: set[str] = set()

    def path_for(self, test: pytest.Item, label: str, per_machine: bool) -> Path:
        """A folder, where it is wanted or is there already; else a file."""
        stem = str(_stem_of(test)) + (_BEFORE_LABEL + _file_name(label) if label else "")
        self._used.add(stem)
        return Path(stem if per_machine or Path(stem).is_dir() else stem + _EXTENSION)

    def note_written(self, note: str) -> None:
        self._written.add(note)

    def _lists(self) -> list[set[str]]:
        return [self._collected, self._passed, self._used, self._written]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.add(str(_stem_of(item)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.when == "call" and report.passed:
            self._passed.add(str(_stem_of(item)))

    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_FROM_WORKER] = [sorted(each) for each in self._lists()]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        handed_over = getattr(node, "workeroutput", {}).get(_FROM_WORKER, [])
        for ours, theirs in zip(self._lists(), handed_over):
            ours.update(theirs)

    def _unused(self) -> Iterator[Path]:
        """A test that was left out, or that ended early, may well need its baselines."""
        is_partial = self._config.getoption("lf", False) or any(
            "::" in word for word in self._config.args
        )
        modules = {Path(stem).parent for stem in self._collected}
        for folder in sorted({module.parent for module in modules}):
            for path in sorted(folder.glob("*/*")):
                if not path.is_dir() and _without_extension(path) == str(path):
                    continue
                test = _without_extension(path.with_name(path.name.partition(_BEFORE_LABEL)[0]))
                if test in self._collected:
                    is_unused = test in self._passed and _without_extension(path) not in self._used
                elif path.parent in modules:
                    is_unused = not is_partial
                else:
                    is_unused = not (folder.parent / f"{path.parent.name}.py").exists()
                if is_unused:
                    yield path

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [*sorted(self._written), *(f"unused baseline: {path}" for path in self._unused())]
        if lines:
            terminalreporter.section("traindiff")
        for line in lines:
            terminalreporter.line(line.replace(f"{self._config.invocation_params.dir}/", ""))
