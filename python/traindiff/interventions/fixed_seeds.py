"""Replaces the seeds given at certain lines, for seeds from entropy that must stay real."""

from __future__ import annotations

import functools
from typing import Any

from traindiff.core import framework_names, imports, patching, settings, sites
from traindiff.core.request_types import FixedSeeds
from traindiff.interventions import varying

_lines: set[int] = set()


def _seeding(skipped: int, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    line = sites.user_line()
    if line is None or sites.number_of(line) not in _lines:
        return original(*args, **kwargs)
    seed = settings.rank_from_environment() + varying.varies_here(FixedSeeds)
    return original(*args[:skipped], seed)


def _adapt(functions: list[str], module: Any) -> None:
    for function in functions:
        patching.around(module, function, functools.partial(_seeding, 0))
    if module.__name__ == "random":
        patching.around(module.Random, "seed", functools.partial(_seeding, 1))


def install(request: FixedSeeds) -> None:
    _lines.update(request.sites)
    for name, functions in framework_names.SEEDING.items():
        imports.when_imported(name, functools.partial(_adapt, functions))
