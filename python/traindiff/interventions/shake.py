"""Moves objects to other addresses in every run.

With the hash seed fixed, Python allocates alike in every run, and the low bits of addresses repeat
in spite of address randomisation. A fixed hash seed would then be credited with mending a set of
objects.
"""

from __future__ import annotations

from typing import Any

from traindiff.core import framework_names, imports, settings
from traindiff.core.request_types import Shake

_kept: list[bytes] = []


def shake(_: Any = None) -> None:
    # Blocks of every small size, of which a random half is freed, in a random order.
    blocks = [bytes(size) for size in range(2, 480, 16) for _ in range(256)]
    chances = settings.real_urandom(len(blocks))
    _kept.extend(block for block, chance in zip(blocks, chances) if chance & 1)
    for index in sorted(range(len(blocks)), key=chances.__getitem__):
        blocks[index] = b""


def install(_: Shake) -> None:
    shake()
    for library in framework_names.MODULES:  # Each uses up the gaps.
        imports.when_imported(library, shake)
