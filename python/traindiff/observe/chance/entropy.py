"""Entropy from the system, as Python code takes it.

What seeds a generator is no secret. Anything else may be one: see core/secret_entropy.py.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from traindiff.core import (
    generators,
    imports,
    libraries,
    patching,
    secret_entropy,
    settings,
    sites,
    tape,
    variables,
)

_LONGEST_SEED_BYTES = 8
_TWISTER_BYTES = 2496  # The state of a Mersenne Twister, which numba asks for. No key is as long.
_UUID_TAIL_BITS = 96  # The digits before them give no token away, and decide how UUIDs sort.
_MAKES_KEYS = re.compile("crypt|ssl|tls|ssh|nacl|auth|jwt|argon|paramiko|websocket")

# Given a count of bits and their source, it gives them, or None for real ones.
pinned: Callable[[int, str], int | None] | None = None


def _fresh(count: int) -> int:
    return int.from_bytes(settings.real_urandom((count + 7) // 8), "big") >> (-count % 8)


def seed_bits(count: int, source: str, is_used: bool = True) -> int:
    """For a generator that has been given no seed."""
    if is_used:
        generators.note_entropy(source)
    if pinned is not None and (bits := pinned(count, source)) is not None:
        return bits
    if not settings.IS_TAPED or not is_used:
        return _fresh(count)
    return tape.stream("entropy", source, sites.caller(skipping="random")).exchange(_fresh(count))


def _is_outside_python(frame: FrameType | None) -> bool:
    """Python's own uses are keys, tokens and temporary names."""
    if frame is None or libraries.is_standard_library(frame.f_code.co_filename):
        return False
    is_users = sites.is_user_file(frame.f_code.co_filename)
    return is_users or _MAKES_KEYS.search(sites.module_of(frame)) is None


def _maybe_secret(real: int, count: int, source: str, frame: Any, size: int = 0) -> int:
    if sites.is_user_file(frame.f_code.co_filename):
        generators.note_entropy(source)
    may_be_pinned = source != "secrets" and 0 < count <= 8 * _LONGEST_SEED_BYTES
    if pinned is not None and may_be_pinned and (bits := pinned(count, source)) is not None:
        return bits
    if not settings.IS_TAPED:
        return real
    return secret_entropy.exchange(tape.stream("entropy", source, frame), real, size) % (1 << count)


def _urandom(original: Any, size: int, /) -> Any:
    real = original(size)
    if not _is_outside_python(frame := sites.caller()):
        return real
    size = len(real)
    if size == _TWISTER_BYTES:
        import hashlib

        source = "numba" if "numba" in sys.modules else "a Mersenne Twister"
        return hashlib.shake_128(b"%d" % seed_bits(128, source)).digest(size)
    if size > 64:
        return real
    number = _maybe_secret(int.from_bytes(real, "big"), 8 * size, "os.urandom", frame, size)
    return number.to_bytes(size, "big")


def _system_caller() -> tuple[FrameType | None, str]:
    """Who asks a SystemRandom, and through what."""
    frame = sites.caller(skipping="random")
    if sites.module_of(frame) != "secrets":
        return frame, "random.SystemRandom"
    while frame is not None and sites.module_of(frame) == "secrets":
        frame = frame.f_back
    return frame, "secrets"


def _adapt_system_random(system: Any) -> None:
    def withheld(instance: Any, real: int, count: int, size: int = 0) -> int:
        frame, source = _system_caller()
        if instance is getattr(sys.modules.get("secrets"), "_sysrand", None):
            source = "secrets"
        is_small = count <= 512 and _is_outside_python(frame)
        return _maybe_secret(real, count, source, frame, size) if is_small else real

    def getting_bits(original: Any, self: Any, count: int) -> int:
        real: int = original(self, count)
        # A draw below a bound tries until one fits, and counts once.
        is_try = sites.function_of(sites.caller()).startswith("_randbelow")
        return real if is_try else withheld(self, real, int(count))

    def getting_below(original: Any, self: Any, bound: int) -> int:
        return withheld(self, original(self, bound), bound.bit_length()) % max(bound, 1)

    def getting_bytes(original: Any, self: Any, n: int) -> bytes:
        size = len(real := original(self, n))
        return withheld(self, int.from_bytes(real, "big"), 8 * size, size).to_bytes(size, "big")

    def getting_float(original: Any, self: Any) -> float:
        return withheld(self, int(original(self) * 2**53), 53) / 2**53

    patching.around(system, "getrandbits", getting_bits)
    patching.around(system, "_randbelow", getting_below)
    patching.around(system, "randbytes", getting_bytes)
    patching.around(system, "random", getting_float)


def _adapt_python(random: Any) -> None:
    def seeding_instance(original: Any, self: Any, a: Any = None, version: int = 2) -> Any:
        if a is not None or sites.module_of(sites.caller(skipping="random")) == "tempfile":
            return original(self, a, version)
        random.Random.__base__.seed(self, seed_bits(128, "random.Random()"))
        self.gauss_next = None

    def seeding_module(original: Any, a: Any = None, version: int = 2) -> Any:
        original(a, version)
        if a is None:
            random.Random.__base__.seed(random._inst, seed_bits(128, "random.seed()"))

    patching.around(random.Random, "seed", seeding_instance)
    patching.around(random, "seed", seeding_module)
    _adapt_system_random(random.SystemRandom)


def _is_replaced_by_seed(frame: FrameType | None) -> bool:
    """RandomState(seed) takes entropy too, and then drops it. Only its line tells."""
    if frame is None:
        return False
    code = "".join(sites.source_of(frame.f_code.co_filename)[frame.f_lineno - 1 : frame.f_lineno])
    call = re.search(r"RandomState\((?:seed=)?\s*([\w.]*)(.?)", code)
    if call is None or call[2] != ")":
        return call is not None
    first, *attributes = call[1].split(".")
    value = {**frame.f_globals, **variables.locals_of(frame), "None": None, "": None}.get(first, 0)
    for name in attributes:
        value = getattr(value, "__dict__", {}).get(name, 0)
    return value is not None


def _adapt_numpy(random: Any) -> None:
    def random_bits(_: Any, count: int) -> int:
        return seed_bits(count, "numpy", is_used=not _is_replaced_by_seed(sites.caller()))

    patching.around(random.bit_generator, "randbits", random_bits)


def _adapt_uuid(uuid: Any) -> None:
    def making(original: Any) -> Any:
        made, frame = original(), sites.caller()
        if sites.is_called_by_user():
            generators.note_entropy("uuid.uuid4")
        if not _is_outside_python(frame):
            return made
        if pinned is not None and (bits := pinned(128, "uuid.uuid4")) is not None:
            return uuid.UUID(int=bits, version=4)
        if not settings.IS_TAPED or not sites.is_called_by_user():
            return made
        head, tail = divmod(made.int, 2**_UUID_TAIL_BITS)
        head = tape.stream("entropy", "uuid.uuid4", frame).exchange(head)
        tail = secret_entropy.exchange(tape.stream("entropy", "uuid.uuid4's end", frame), tail)
        return uuid.UUID(int=head << _UUID_TAIL_BITS | tail, version=4)

    patching.around(uuid, "uuid4", making)


@functools.cache
def install() -> None:
    patching.around(os, "urandom", _urandom)
    imports.when_imported("random", _adapt_python)
    imports.when_imported("numpy.random", _adapt_numpy)
    imports.when_imported("uuid", _adapt_uuid)
