"""Writes the files that are generated from others. With --check, only compares them."""

from __future__ import annotations

import subprocess
import sys

from generate import agent, cpp, knob_docs, protocol_docs, ptx
from generate.schema import ROOT


def _formatted(path: str, text: str) -> str:
    if path.endswith((".md", ".ptx")):
        return text
    command = (
        ["ruff", "format", "--stdin-filename", path]
        if path.endswith(".py")
        else ["clang-format", "--assume-filename", path]
    )
    return subprocess.check_output(command, input=text, text=True, cwd=ROOT)


def main(only_check: bool) -> None:
    for module in (cpp, agent, protocol_docs, knob_docs, ptx):
        for path, raw in module.files().items():
            text, file = _formatted(path, raw), ROOT / path
            if file.exists() and file.read_text() == text:
                continue
            if only_check:
                sys.exit(f"{path} is out of date; run tools/dev format")
            file.write_text(text)


main(only_check=sys.argv[1:] == ["--check"])
