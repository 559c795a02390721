"""The page on settings."""

from __future__ import annotations

from typing import Any

from generate.schema import load

INTRODUCTION = """\
# Settings

These are the settings that traindiff knows to affect reproducibility. `--set NAME=VALUE` takes any
of them. Names in capitals are environment variables, and the others are switches that traindiff
sets inside the process. `tools/dev format` generates this page from `env/`.

- **Value** is what a [profile](commands.md#profiles) sets if it lists the name under `pin`,
  followed by the built-in profile that does so. `strict` includes `standard`.
- **Effect** is `steadies` if the setting removes variation between runs, `changes` if it changes
  the result, and `none` if it does neither.
- **Read** says when the library reads it: at the `start` of the process, on `load`, at `first`
  use, or at every `call`. Setting it later does nothing.

What is said of GPUs comes from the libraries' documentation and source, and has not been observed.
"""
_EFFECTS = {"repeat": "steadies", "results": "changes", "none": "none"}


def _value(knob: dict[str, Any], profile: str | None) -> str:
    value = f"`{knob['pin']}`" if knob.get("pin") else "unset" if "pin" in knob else ""
    return f"{value} ({profile})" if profile else value


def files() -> dict[str, str]:
    profile_of = {
        knob: name for name in ("strict", "standard") for knob in load(f"env/{name}.yaml")["pin"]
    }
    given = load("env/standard.yaml")["set"]
    profile_of |= {knob: f"but standard sets `{value}`" for knob, value in given.items()}
    lines = [INTRODUCTION]
    for group, knobs in load("env/knobs.yaml").items():
        lines += [
            f"## {group}",
            "",
            "| Setting | Value | Effect | Read | Notes |",
            "|---" * 5 + "|",
        ]
        for knob in knobs:
            cells = [f"`{knob['name']}`", _value(knob, profile_of.get(knob["name"]))]
            cells += [_EFFECTS[knob["effect"]], knob["read"], knob["about"]]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return {"docs/reference/settings.md": "\n".join(lines)}
