"""A checksum of a Python value that is the same in any process for an equal value."""

from __future__ import annotations

import os
import sys
from binascii import crc32
from collections import deque
from collections.abc import Callable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from traindiff.core import sites

_MOST_NODES = 3000
_MOST_BYTES = 1 << 22
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)

readers: dict[type, Callable[[Any], bytes]] = {}  # Adapters add their frameworks' tensors.


def array_bytes(array: Any) -> bytes:
    if array.dtype.hasobject:
        return repr([x for x in islice(array.flat, _MOST_NODES) if isinstance(x, _PLAIN)]).encode()
    sample: bytes = array.reshape(-1)[:: array.nbytes // _MOST_BYTES + 1].tobytes()
    return sample


def _tensor_bytes(value: Any) -> bytes | None:
    numpy = sys.modules.get("numpy")
    if issubclass(type(value), (getattr(numpy, "ndarray", ()), getattr(numpy, "generic", ()))):
        return array_bytes(value)
    found = (read(value) for kind, read in readers.items() if issubclass(type(value), kind))
    return next(found, None)


def _contents(value: Any) -> Any:
    """What stands for an object that is neither a container nor an array."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if issubclass(kind, (type, ModuleType, FunctionType)):
        return None
    if issubclass(kind, os.PathLike):
        return os.path.basename(value)  # Its folder may be a temporary one.
    if package == "pandas" and hasattr(kind, "to_numpy"):
        return [value.to_numpy(), list(getattr(value, "columns", ()))]
    attributes = getattr(value, "__dict__", {})
    if "param_groups" in attributes:
        return [group["params"] for group in attributes["param_groups"]]
    home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    if sites.is_user_file(home) or package in ("torch", "flax", "argparse", "types", "scipy"):
        if kind.__name__.endswith("Iter"):
            return None
        return [item for name, item in attributes.items() if not name.endswith("hooks")]
    return None


class _Checksum:
    def __init__(self) -> None:
        self._nodes_left = _MOST_NODES

    def of(self, value: Any, depth: int) -> int:
        self._nodes_left -= 1
        if isinstance(value, _PLAIN):
            return crc32(repr(value).encode("utf-8", "replace"))
        if self._nodes_left < 0 or depth == 0:
            return 0
        if isinstance(value, (set, frozenset)):  # Its order counts only once something follows it.
            small = len(value) <= _MOST_NODES
            return sum(_Checksum().of(item, 2) for item in value) % 2**32 if small else len(value)
        if isinstance(value, (list, tuple, deque, dict)):
            items = dict.items(value) if isinstance(value, dict) else value
            parts = [self.of(item, depth - 1) for item in islice(items, _MOST_NODES)]
            return crc32(repr(parts).encode())
        raw = _tensor_bytes(value)
        return self.of(_contents(value), depth - 1) if raw is None else crc32(raw)


def checksum(value: Any) -> int:
    try:
        return _Checksum().of(value, depth=24)
    except Exception:  # A value that cannot be read counts as equal.
        return 0
