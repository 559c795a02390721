"""The values that the launcher wants put in along the way. Its `GivenValues` writes them."""

from __future__ import annotations

import functools
import os
import struct
from typing import BinaryIO, NamedTuple

from traindiff.core import inspection, settings

_FOLDER = os.path.join(settings.SCRATCH, "given")


class Value(NamedTuple):
    """A NaN in it stands for the script's own value."""

    dtype: str
    shape: tuple[int, ...]
    data: bytearray  # row-major


class _Entry(NamedTuple):
    path: str
    offset: int
    size: int
    dtype: str
    shape: tuple[int, ...]


def _length(file: BinaryIO) -> int:
    return int(struct.unpack("=Q", word)[0]) if (word := file.read(8)) else 0


@functools.cache
def _index() -> dict[tuple[int, int, str], _Entry]:
    entries = {}
    for name in sorted(settings.real_listdir(_FOLDER)) if os.path.isdir(_FOLDER) else ():
        with open(os.path.join(_FOLDER, name), "rb") as file:
            while length := _length(file):
                form, _, key = file.read(length).decode().partition("\n")
                rank, step, dtype, *shape = form.split()
                size = _length(file)
                entry = _Entry(file.name, file.tell(), size, dtype, tuple(map(int, shape)))
                entries[int(rank), int(step), key] = entry
                file.seek(size, os.SEEK_CUR)
    return entries


@functools.cache
def has_any(prefix: str, suffix: str = "") -> bool:
    """For any rank and step."""
    return any(key.startswith(prefix) and key.endswith(suffix) for _, _, key in _index())


def has(key: str, step: int | None = None) -> bool:
    return (inspection.rank(), inspection.step() if step is None else step, key) in _index()


def find(key: str, step: int | None = None) -> Value | None:
    """For this rank; without `step`, for the one that is being taken."""
    if not has(key, step):
        return None
    entry = _index()[inspection.rank(), inspection.step() if step is None else step, key]
    data = bytearray(entry.size)
    with open(entry.path, "rb") as file:
        file.seek(entry.offset)
        file.readinto(data)
    return Value(entry.dtype, entry.shape, data)
