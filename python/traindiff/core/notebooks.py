"""Tells which cell of which notebook IPython has compiled under a made-up file name."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any

_CELL_FILE = re.compile(r"[/\\]ipykernel_\d+[/\\]\d+\.py$|^<ipython-input-\d+-\w+>$")
_MOST_ANCESTORS = 4


def is_cell(path: str) -> bool:
    return "IPython" in sys.modules and _CELL_FILE.search(path) is not None


def _named_notebooks() -> list[str]:
    """A kernel is not told its notebook, but the command that started it names that."""
    words, process = [os.environ.get("JPY_SESSION_NAME", "")], "self"
    for _ in range(_MOST_ANCESTORS):
        with open(f"/proc/{process}/cmdline", "rb") as command:
            arguments = os.fsdecode(command.read()).split("\0")
        folder = os.readlink(f"/proc/{process}/cwd")
        words += [os.path.join(folder, word) for word in arguments]
        if found := [word for word in words if word.endswith(".ipynb") and os.path.isfile(word)]:
            return found
        with open(f"/proc/{process}/stat") as status:
            process = status.read().rpartition(")")[2].split()[1]
    return []


@functools.cache
def _cells() -> list[tuple[str, int, str]]:
    """Each cell of code, with its notebook and its place among all the cells there."""
    import json

    cells = []
    try:
        for path in _named_notebooks():
            with open(path, "rb") as notebook:
                for number, cell in enumerate(json.load(notebook)["cells"], 1):
                    if cell["cell_type"] == "code":
                        cells.append((path, number, "".join(cell["source"]).strip()))
    except (OSError, ValueError, KeyError, TypeError):
        pass  # The output of papermill, which comes second, may be half written.
    return cells


def place_of(path: str) -> tuple[str, int]:
    """The notebook and the cell; or, where no notebook is found, "" and the count of execution."""
    shell: Any = sys.modules["IPython"].get_ipython()
    count: int = getattr(shell.compile, "_filename_map", {}).get(path, 0)
    history = shell.history_manager.input_hist_raw
    source = history[count].strip() if count < len(history) else None
    return next(((file, cell) for file, cell, text in _cells() if text == source), ("", count))
