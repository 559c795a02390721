"""Writes docs/knobs.md from env/. With --check, only says whether it is current."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "knobs.md"
INTRODUCTION = """\
# Knobs

Generated from `env/` by `tools/dev format`. A name in lower case is a switch, which the agent or
the launcher sets inside the process; the others are variables. `--set` takes both.

**Effect:** `repeat` removes variation between runs, `results` changes the bits, and `none` does
nothing for determinism. **Read:** at the `start` of the process, when the library is loaded
(`load`), at `first` use, or at every `call`. **Profile:** the first one that pins it; `strict` has
all of `standard`. What is said of GPUs comes from the libraries' documentation and source, and has
not been observed on one.
"""


def load(name: str) -> Any:
    return yaml.safe_load((ROOT / "env" / f"{name}.yaml").read_text())


def page() -> str:
    profile_of = {knob: name for name in ("strict", "standard") for knob in load(name)["pin"]}
    lines = [INTRODUCTION]
    for group, knobs in load("knobs").items():
        lines += [f"## {group}", "", "| Knob | Pin | Profile | Effect | Read | |", "|---" * 6 + "|"]
        for knob in knobs:
            pin = f"`{knob['pin']}`" if knob.get("pin") else "unset" if "pin" in knob else ""
            cells = [f"`{knob['name']}`", pin, profile_of.get(knob["name"], "")]
            lines.append(f"| {' | '.join([*cells, knob['effect'], knob['read'], knob['about']])} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/knobs.md is out of date; run tools/dev format")
