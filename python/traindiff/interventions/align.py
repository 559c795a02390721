"""Notes the seeds that a script gives, and replaces them with those of the other side."""

from __future__ import annotations

import functools
import operator
from binascii import crc32
from typing import Any

from traindiff.core import framework_names, imports, inspection, notes, patching, sites
from traindiff.core.request_types import Align

_MOST_SEEDS = 256
_wanted: dict[int, int] = {}
_seen: set[int] = set()
_depth = 0  # One function of a library often seeds through another.


def _replacement(generator: str, seed: Any) -> int | None:
    is_loaders = sites.module_of(sites.caller()).startswith("torch.utils.data")
    line = sites.user_line()
    if line is None or is_loaders or sites.is_importing_library():
        return None
    try:
        value = operator.index(seed)
    except TypeError:
        return None
    key = crc32(f"{generator} {sites.number_of(line)} {value}".encode())
    if 0 <= value < 2**63 and len(_seen) < _MOST_SEEDS:
        _seen.add(key)
        notes.seeded(generator=generator, value=value, key=key, rank=inspection.rank())
    return _wanted.get(key)


def _seeding(generator: str, place: int, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    global _depth
    seed = args[place] if len(args) > place else kwargs.get("seed")
    if not _depth and (other := _replacement(generator, seed)) is not None:
        if len(args) > place:
            args = (*args[:place], other, *args[place + 1 :])
        else:
            kwargs["seed"] = other
    _depth += 1
    try:
        return original(*args, **kwargs)
    finally:
        _depth -= 1


def _adapt(functions: list[str], module: Any) -> None:
    for function in functions:
        generator = "jax" if module.__name__ == "jax.random" else f"{module.__name__}.{function}"
        patching.around(module, function, functools.partial(_seeding, generator, 0))
    if module.__name__ == "random":
        patching.around(module.Random, "seed", functools.partial(_seeding, "random.Random", 1))
    if module.__name__ == "torch":
        seeding = functools.partial(_seeding, "torch.Generator", 1)
        patching.around(module.Generator, "manual_seed", seeding)


def install(request: Align) -> None:
    _wanted.update(zip(request.own, request.wanted))
    for name, functions in framework_names.SEEDING.items():
        imports.when_imported(name, functools.partial(_adapt, functions))
