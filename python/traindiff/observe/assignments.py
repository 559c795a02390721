"""The script's assignments to environment variables. Values stay here: they could be secrets."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from traindiff.core import notes, settings, sites


@dataclass
class _Variable:
    given: bytes | None = None  # by the parent process, or later by a library
    in_force: bytes | None = None  # when the latest library started
    latest: bytes | None = None
    started: list[str] = field(default_factory=list)  # at its latest assignment


_variables = {name: _Variable(value, value, value) for name, value in os.environb.items()}


def note(name: bytes, value: bytes | None, started: list[str]) -> None:
    """Putting back a value that the variable was given, or that is in force, changes nothing."""
    line = sites.user_line()
    if line is None or sites.is_importing_library():
        _variables[name] = _Variable(value, value, value)
        return
    variable = _variables.setdefault(name, _Variable())
    if started != variable.started:
        variable.in_force = variable.latest
    variable.latest, variable.started = value, started
    notes.setenv(
        name=os.fsdecode(name),
        changed=value not in (variable.given, variable.in_force),
        started=started,
        time_ns=settings.real_time_ns(),
        pid=settings.real_pid(),
        at=line,
    )
