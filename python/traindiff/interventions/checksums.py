"""A checksum of a Python value that is the same in any process for an equal value."""

from __future__ import annotations

import os
import re
import sys
from binascii import crc32
from collections import deque
from collections.abc import Callable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from traindiff.core import libraries, settings, sites

_MOST_NODES = 3000
_MOST_BYTES = 1 << 22
_SLOWEST_SECONDS = 0.25
_PLAIN = (type(None), bool, int, float, complex, str, range)
_LOGS = re.compile("event|log|time|history|cache|callback")
_too_slow: set[type] = set()

readers: dict[type, Callable[[Any], bytes]] = {}  # Adapters add their frameworks' tensors.
counts_only_numbers = False  # in a library's objects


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


def _is_data(value: Any) -> bool:
    """A library's single numbers and texts are often times, ids and addresses."""
    return not isinstance(value, (int, float, str))


def _held_by_library(value: Any) -> Any:
    """What an index, a tokenizer or a model would be saved as."""
    kind = type(value)
    if hasattr(value, "bit_generator"):
        return value.bit_generator.state
    has_own_state = getattr(kind, "__getstate__", None) is not getattr(object, "__getstate__", None)
    if kind in _too_slow:
        raise TimeoutError
    if not has_own_state:
        state = getattr(value, "__dict__", None)
    else:
        start = settings.real_monotonic()
        state = value.__getstate__()
        if settings.real_monotonic() - start > _SLOWEST_SECONDS:
            _too_slow.add(kind)
    if not isinstance(state, dict):
        return state
    return [item for name, item in state.items() if _is_data(item) and not _LOGS.search(str(name))]


def _contents(value: Any) -> Any:
    """What stands for an object that is neither a container nor an array."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if issubclass(kind, (type, ModuleType, FunctionType)):
        return None
    if issubclass(kind, os.PathLike):
        return os.path.basename(value)  # Its folder may be a temporary one.
    if hasattr(kind, "to_pylist"):  # Arrow's tables and arrays
        return value.slice(0, _MOST_NODES).to_pylist()
    if hasattr(kind, "to_numpy") and hasattr(kind, "__len__"):  # a data frame, or a column
        return [value.to_numpy(), [str(name) for name in getattr(value, "columns", ())]]
    attributes = getattr(value, "__dict__", {})
    if "param_groups" in attributes:
        return [group["params"] for group in attributes["param_groups"]]
    home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    if sites.is_user_file(home) or package in ("torch", "flax", "argparse", "types", "scipy"):
        if kind.__name__.endswith("Iter"):
            return None
        return [item for name, item in attributes.items() if not name.endswith("hooks")]
    return None if libraries.is_standard_library(home) or not home else _held_by_library(value)


def _is_of_library(value: Any) -> bool:
    home = getattr(sys.modules.get(type(value).__module__), "__file__", None)
    return home is not None and libraries.is_installed(home)


class _Checksum:
    def __init__(self) -> None:
        self._nodes_left = _MOST_NODES
        self._seen: dict[int, Any] = {}

    def _of_numbers_in(self, value: Any, depth: int) -> int:
        """Its arrays and lists of numbers, in any order."""
        self._nodes_left -= 1
        if isinstance(value, _PLAIN) or self._nodes_left < 0 or depth == 0:
            return 0
        if (raw := _tensor_bytes(value)) is not None:
            return crc32(raw)
        if type(value) is list and value and isinstance(value[0], (int, float)):
            return self.of(value, depth)
        if isinstance(value, (list, tuple, dict)):
            items = islice(dict.values(value) if isinstance(value, dict) else value, _MOST_NODES)
            return sum(self._of_numbers_in(item, depth - 1) for item in items) % 2**32
        return self._of_object(value, depth, self._of_numbers_in)

    def _of_object(self, value: Any, depth: int, of: Callable[[Any, int], int]) -> int:
        if id(value) in self._seen:
            return 0
        self._seen[id(value)] = value
        try:
            return of(_contents(value), depth - 1)
        except (TypeError, ValueError, RuntimeError, NotImplementedError):  # It cannot be saved.
            return 0

    def of(self, value: Any, depth: int) -> int:
        if counts_only_numbers and _is_of_library(value):
            return self._of_numbers_in(value, depth)
        self._nodes_left -= 1
        if isinstance(value, _PLAIN):
            return crc32(repr(value).encode("utf-8", "replace"))
        if isinstance(value, (bytes, bytearray)):
            return crc32(value[:: len(value) // _MOST_BYTES + 1])
        if self._nodes_left < 0 or depth == 0:
            return 0
        if isinstance(value, (set, frozenset)):  # Its order counts only once something follows it.
            small = len(value) <= _MOST_NODES
            return sum(_Checksum().of(item, 2) for item in value) % 2**32 if small else len(value)
        if isinstance(value, (list, tuple, deque, dict)):
            items = dict.items(value) if isinstance(value, dict) else value
            parts = [self.of(item, depth - 1) for item in islice(items, _MOST_NODES)]
            return crc32(repr(parts).encode())
        if (raw := _tensor_bytes(value)) is not None:
            return crc32(raw)
        return self._of_object(value, depth, self.of)


def checksum(value: Any) -> int:
    try:
        return _Checksum().of(value, depth=24)
    except Exception:  # 0 stands for a value that cannot be read, which counts as equal.
        return 0
