"""Replaces the seeds given at certain lines, for seeds from entropy that must stay real."""

from __future__ import annotations

import functools
from typing import Any

from traindiff import imports, patching, settings, sites
from traindiff.interventions import probe

_SEEDING = {
    "random": ["seed"],
    "numpy.random": ["seed", "default_rng"],
    "torch": ["manual_seed"],
    "jax.random": ["key", "PRNGKey"],
}
_lines: set[int] = set()


def _seeding(skipped: int, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    line = sites.user_line()
    if line is None or sites.number_of(line) not in _lines:
        return original(*args, **kwargs)
    seed = settings.rank_from_environment() + probe.varies_here("fixed-seeds")
    return original(*args[:skipped], seed)


def _adapt(functions: list[str], module: Any) -> None:
    for function in functions:
        patching.around(module, function, functools.partial(_seeding, 0))
    if module.__name__ == "random":
        patching.around(module.Random, "seed", functools.partial(_seeding, 1))


def install(lines: str) -> None:
    _lines.update(map(int, lines.split(",")))
    for name, functions in _SEEDING.items():
        imports.when_imported(name, functools.partial(_adapt, functions))
