"""Makes the seeds that generators take from the system repeat.

`secrets`, TLS and temporary names keep real entropy, and so does anything long enough for a key.
"""

from __future__ import annotations

import hashlib
import os
import sys
from typing import Any

from traindiff.core import imports, patching, settings, sites
from traindiff.core.request_types import Entropy
from traindiff.interventions import varying

_LONGEST_SEED_BYTES = 8
_uses: dict[sites.Line, int] = {}


def repeatable_bits(count: int, source: str) -> int | None:
    """By line and use, so that one line's values do not depend on another's. None in a library."""
    line = sites.user_line()
    if line is None or sites.is_importing_library():
        return None
    if not varying.is_worker():
        _uses[line] = _uses.get(line, 0) + 1
    use = 0 if varying.is_worker() else _uses[line]
    key = (
        sites.number_of(line),
        use,
        settings.rank_from_environment(),
        varying.varies_here(Entropy, source),
    )
    size = (count + 7) // 8
    return int.from_bytes(hashlib.shake_128(repr(key).encode()).digest(size), "big") >> (-count % 8)


def _urandom(original: Any, size: int, /) -> Any:
    is_seed = 0 < size <= _LONGEST_SEED_BYTES and sites.is_called_by_user()
    bits = repeatable_bits(8 * size, "os.urandom") if is_seed else None
    return original(size) if bits is None else bits.to_bytes(size, "big")


def _adapt_python(random: Any) -> None:
    def seeding_instance(original: Any, self: Any, a: Any = None, version: int = 2) -> Any:
        if a is None and sites.module_of(sites.caller(skipping="random")) != "tempfile":
            a = repeatable_bits(64, "random.Random()")
        return original(self, a, version)

    def seeding_module(original: Any, a: Any = None, version: int = 2) -> Any:
        return original(repeatable_bits(64, "random.seed()") if a is None else a, version)

    def system_bits(self: Any, count: int) -> int | None:
        is_secret = self is getattr(sys.modules.get("secrets"), "_sysrand", None)
        frame = sites.caller(skipping="random")
        if is_secret or frame is None or not sites.is_user_file(frame.f_code.co_filename):
            return None
        return repeatable_bits(count, "random.SystemRandom")

    def getting_bits(original: Any, self: Any, count: int) -> Any:
        bits = system_bits(self, count) if 0 < count <= 8 * _LONGEST_SEED_BYTES else None
        return original(self, count) if bits is None else bits

    def getting_float(original: Any, self: Any) -> Any:
        bits = system_bits(self, 53)
        return original(self) if bits is None else bits / 2**53

    patching.around(random.Random, "seed", seeding_instance)
    patching.around(random, "seed", seeding_module)
    patching.around(random.SystemRandom, "getrandbits", getting_bits)
    patching.around(random.SystemRandom, "random", getting_float)


def _adapt_numpy(random: Any) -> None:
    def random_bits(original: Any, count: int) -> Any:
        return repeatable_bits(count, "numpy") or original(count)

    patching.around(random.bit_generator, "randbits", random_bits)


def install(_: Entropy) -> None:
    patching.around(os, "urandom", _urandom)
    imports.when_imported("random", _adapt_python)
    imports.when_imported("numpy.random", _adapt_numpy)
