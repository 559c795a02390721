"""The page on knobs."""

from __future__ import annotations

from generate.schema import load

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


def files() -> dict[str, str]:
    profile_of = {
        knob: name for name in ("strict", "standard") for knob in load(f"env/{name}.yaml")["pin"]
    }
    given = load("env/standard.yaml")["set"]
    profile_of |= {knob: f"standard, as `{value}`" for knob, value in given.items()}
    lines = [INTRODUCTION]
    for group, knobs in load("env/knobs.yaml").items():
        lines += [f"## {group}", "", "| Knob | Pin | Profile | Effect | Read | |", "|---" * 6 + "|"]
        for knob in knobs:
            pin = f"`{knob['pin']}`" if knob.get("pin") else "unset" if "pin" in knob else ""
            cells = [f"`{knob['name']}`", pin, profile_of.get(knob["name"], "")]
            lines.append(f"| {' | '.join([*cells, knob['effect'], knob['read'], knob['about']])} |")
        lines.append("")
    return {"docs/knobs.md": "\n".join(lines)}
