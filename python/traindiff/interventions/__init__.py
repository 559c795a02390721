"""Changes that experiments make inside the process, each in the module of its name.

Every process of the command reads the same list, so they reach workers and children.
"""

from __future__ import annotations

import importlib

from traindiff import recorder

# Those that need the real clock or real entropy come before those that replace them.
_IN_ORDER = (
    "shake",
    "ordered",
    "clock",
    "pid",
    "entropy",
    "fixed-seeds",
    "identity",
    "listing",
    "fill",
    "held-switches",
    "asking",
    "variable-reads",
    "draws",
    "resume",
    "ops",
    "statements",
)


def install(wanted: dict[str, str]) -> None:
    for name in filter(wanted.__contains__, _IN_ORDER):
        try:
            importlib.import_module(f"{__name__}.{name.replace('-', '_')}").install(wanted[name])
        except Exception as error:
            recorder.warn(f"the agent could not apply the intervention {name}: {error!r}")
