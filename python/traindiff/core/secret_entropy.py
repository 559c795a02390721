"""Entropy that may be a key. Only what becomes a generator's seed is put on the tape."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from traindiff.core import tape

# What scripts take the remainder of a seed by.
_MODULI = (*(10**digits for digits in range(3, 10)), 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32)
_WIDE_MODULI = (2**63 - 1, 2**63, 2**64)
_MOST_OFFSET = 1024  # such as a rank; allowed only where it could hardly fit by luck


class _Withheld(NamedTuple):
    stream: tape.Stream
    position: int
    number: int
    size: int  # in bytes, if it was handed out as bytes


_latest: deque[_Withheld] = deque(maxlen=32)


def exchange(stream: tape.Stream, number: int, size: int = 0) -> int:
    """As the stream's own, but it notes nothing yet."""
    given = stream.upcoming()
    number = number if given is None else int(given)
    _latest.append(_Withheld(stream, stream.skip(), number, size))
    return number


def _swapped(number: int, size: int) -> int:
    return int.from_bytes(number.to_bytes(size, "big"), "little")


def _part_in(seed: int, number: int) -> int | None:
    """A number that would give the same seed, and tells no more than the seed does."""
    for modulus in (number + 1, *_WIDE_MODULI, *_MODULI[::-1]):
        part = number % modulus
        if 0 <= seed - part <= (_MOST_OFFSET if part > 2**24 else 0):
            return part
    return None


def note_use_as_seed(seed: int) -> bool:
    """Whether the seed was made of some."""
    for each in reversed(list(_latest)):
        part = _part_in(seed, each.number)
        if part is None and each.size > 1:
            part = _part_in(seed, _swapped(each.number, each.size))
            part = None if part is None else _swapped(part, each.size)
        if part is not None:
            each.stream.note(part, each.position)
            return True
    return False
