"""Checks who may include or import whom, and that each C++ folder keeps to its namespace."""

from __future__ import annotations

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may use those listed for it, and whatever they may use.
SOURCE_FOLDERS = {
    "preload": [],
    "base": [],
    "protocol": ["base"],
    "tensor": ["base"],
    "formats": ["tensor"],
    "cuda": ["tensor", "protocol"],
    "recording": ["tensor", "protocol"],
    "recorder": ["recording", "cuda"],
    "result": ["tensor", "protocol"],
    "render": ["result"],
    "workspace": ["recording", "formats", "preload"],
    "launch": ["workspace"],
    "packages": ["launch"],
    "compare": ["workspace", "result"],
    "experiment": ["launch", "compare"],
    "causes": ["experiment"],
    "baselines": ["causes"],
    "commands": ["baselines", "packages"],
    "cli": ["commands", "render"],
}
AGENT_FOLDERS = {
    "doctor": [],
    "core": [],
    "observe": ["core"],
    "interventions": ["observe"],
    "passes": ["interventions"],
    "frameworks": ["passes"],
    "": ["frameworks"],  # the public names
    "pytest_plugin": [""],
}

_INCLUDE = re.compile(r'^#include "(\w+/[^"]+)"', re.MULTILINE)
_NAMESPACE = re.compile(r"^namespace traindiff\b(?:::(?:inline )?(\w+))?", re.MULTILINE)


def _may_use(table: dict[str, list[str]], user: str, used: str) -> bool:
    return user == used or any(_may_use(table, below, used) for below in table.get(user, []))


def source_faults(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.*")):
        if path.suffix not in (".cpp", ".hpp", ".cu", ".in"):
            continue
        name = path.relative_to(source)
        folder, text = name.parts[0], path.read_text()
        if folder not in SOURCE_FOLDERS:
            yield f"{name}: add its folder to the table in tools/layers.py"
        for header in map(Path, _INCLUDE.findall(text)):
            if header.parts[0] in SOURCE_FOLDERS:
                is_other_command = folder == header.parts[0] == "commands"
                is_other_command &= name.parts[1] != header.parts[1]
                if is_other_command or not _may_use(SOURCE_FOLDERS, folder, header.parts[0]):
                    yield f"{name} may not include {header}"
        if any(namespace != folder for namespace in _NAMESPACE.findall(text)):
            yield f"{name} may define names only within traindiff::{folder}"


def _imports(path: Path, modules: set[str]) -> set[str]:
    """Those inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in modules else str(node.module) for name in names}
    return found & modules


def agent_faults(package: Path) -> Iterator[str]:
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in sorted(package.rglob("*.py"))
    }
    folders = {name: name.split(".")[1] if name.count(".") > 1 else "" for name in files}
    graph = {name: _imports(path, set(files)) for name, path in files.items()}
    for user, all_used in graph.items():
        for used in sorted(all_used):
            if not _may_use(AGENT_FOLDERS, folders[user], folders[used]):
                yield f"{user} may not import {used}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "these modules import each other: " + ", ".join(error.args[1][1:])


def main() -> int:
    root = Path(__file__).resolve().parents[1]
    faults = [*source_faults(root / "src"), *agent_faults(root / "python" / "traindiff")]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
