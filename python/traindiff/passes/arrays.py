"""Finds the arrays of any framework in a model's arguments and results."""

from __future__ import annotations

import math
import random
import sys
from binascii import crc32
from collections.abc import Iterator
from typing import Any

from traindiff.core import given, host_arrays
from traindiff.core.snapshot import Due, Snapshot

Named = list[tuple[str, Any]]

_DEEPEST = 6
_PLAIN = (type(None), bool, int, float, str, bytes)
_KNOWN_CACHES = ("past_key_values", "cache_params", "mems")


class Kind:
    """One framework's arrays. This class is for NumPy's, and for those that it can convert."""

    def is_real(self, array: Any) -> bool:
        """Whether it has values, as one that a compiler is tracing has not."""
        return True

    def shape(self, array: Any) -> tuple[int, ...]:
        return tuple(array.shape)

    def is_float(self, array: Any) -> bool:
        return "float" in str(array.dtype)

    def on_host(self, array: Any) -> Any:
        return array

    def like(self, array: Any, values: Any) -> Any:
        """NumPy's `values` as an array that can stand in for `array`."""
        return values.astype(array.dtype)

    def identity(self, array: Any) -> int:
        return id(array)

    def add(self, snapshot: Snapshot, name: str, kind: int, array: Any) -> None:
        host_arrays.add(snapshot, name, kind, self.on_host(array))

    def add_copy(self, snapshot: Snapshot, name: str, kind: int, array: Any) -> None:
        """For one that may change before the snapshot is flushed."""
        host_arrays.add(snapshot, name, kind, self.on_host(array).copy())

    def fingerprint(self, array: Any) -> Due:
        known = host_arrays.fingerprint(self.on_host(array))
        return lambda: known

    def moments(self, array: Any) -> tuple[int, float, float]:
        wide = self.on_host(array).astype("float64")
        return wide.size, float(wide.sum()), float((wide * wide).sum())

    def with_given(self, array: Any, value: given.Value) -> Any:
        import numpy as np

        theirs = np.frombuffer(value.data, value.dtype).reshape(value.shape)
        own = self.on_host(array)
        if own.shape != theirs.shape:
            return array
        return self.like(array, np.where(np.isnan(theirs), own.astype("float64"), theirs))

    def jittered(self, array: Any, size: float, chance: random.Random) -> Any:
        import numpy as np

        own = self.on_host(array).astype("float64")
        moves = np.random.default_rng(chance.getrandbits(63)).uniform(-size, size, own.shape)
        return self.like(array, own * (1 + moves))

    def take(self, array: Any, positions: list[int], axis: int) -> Any:
        return self.like(array, self.on_host(array).take(positions, axis))

    def beside_another(self, array: Any, axis: int) -> Any:
        """A batch of its one row, and of a row that is made from that."""
        import numpy as np

        own = self.on_host(array)
        other = np.flip(own, -1 if axis == 0 else 0) * (2 if self.is_float(array) else 1)
        return self.like(array, np.concatenate([own, other], axis))


NUMPY = Kind()
kinds: dict[type, Kind] = {}  # the adapters add theirs


def kind_of(value: Any) -> Kind | None:
    if (exact := kinds.get(type(value))) is not None or isinstance(value, (dict, list, tuple)):
        return exact
    for base, kind in kinds.items():
        if isinstance(value, base):
            return kind
    numpy = sys.modules.get("numpy")
    return NUMPY if numpy is not None and isinstance(value, numpy.ndarray) else None


def of(array: Any) -> Kind:
    return kind_of(array) or NUMPY


def size_of(array: Any) -> int:
    return math.prod(of(array).shape(array))


def as_number(value: Any) -> float:
    """A text is recorded by its checksum, so that none is ever stored."""
    if isinstance(value, (str, bytes)):
        return crc32(value.encode(errors="replace") if isinstance(value, str) else value)
    return float(value) if hasattr(value, "__float__") else 0.0


def numeric(array: Any) -> Any:
    """NumPy's array of texts or objects, such as labels, as one of numbers."""
    import numpy as np

    if array.dtype.kind not in "OSU":
        return array
    return np.array(list(map(as_number, array.flat)), "float64").reshape(array.shape)


def _members(value: Any, enters_objects: bool) -> Iterator[tuple[Any, Any]]:
    if callable(getattr(type(value), "items", None)):
        yield from value.items()
    elif isinstance(value, (list, tuple)):
        yield from zip(getattr(value, "_fields", range(len(value))), value)
    elif enters_objects and not callable(value):
        slots = getattr(type(value), "__slots__", ())
        yield from ((name, getattr(value, name, None)) for name in slots)
        yield from getattr(value, "__dict__", {}).items()


def _is_cache(key: Any, value: Any) -> bool:
    return key in _KNOWN_CACHES or type(value).__name__.endswith("Cache")


def within(
    value: Any, depth: int = _DEEPEST, enters_objects: bool = False, with_caches: bool = False
) -> Named:
    """With dotted names. A cache only repeats what earlier passes computed, and grows with each."""
    if type(value) in _PLAIN:
        return []
    if (kind := kind_of(value)) is not None:
        return [("", numeric(value) if kind is NUMPY else value)]
    found = []
    for index, (key, item) in enumerate(_members(value, enters_objects) if depth > 0 else ()):
        if type(item) not in _PLAIN and (with_caches or not _is_cache(key, item)):
            name = key if isinstance(key, (str, int)) else index
            inner = within(item, depth - 1, enters_objects, with_caches)
            found += [(f"{name}.{rest}".rstrip("."), array) for rest, array in inner]
    return found


def plain_values(value: Any, depth: int = _DEEPEST) -> list[float]:
    """The numbers and texts in a result that holds no array, such as decoded tokens."""
    if isinstance(value, _PLAIN):
        return [] if value is None else [as_number(value)]
    members = _members(value, enters_objects=False) if depth > 0 else ()
    return [number for _, item in members for number in plain_values(item, depth - 1)]


def replaced(value: Any, new: dict[int, Any], depth: int = _DEEPEST) -> Any:
    """`value` with other objects in place of those whose ids are in `new`."""
    if id(value) in new or depth == 0 or type(value) in _PLAIN or kind_of(value) is not None:
        return new.get(id(value), value)
    members = dict(_members(value, enters_objects=False))
    others = {key: replaced(item, new, depth - 1) for key, item in members.items()}
    changed = {key: item for key, item in others.items() if item is not members[key]}
    if not changed:
        return value
    if isinstance(value, (list, tuple)):
        return getattr(type(value), "_make", type(value))(others.values())
    import copy

    result = copy.copy(value)
    for key, item in changed.items():
        result[key] = item
    return result


def fingerprint(named: Named) -> Due:
    """One for them all, and their shapes."""
    parts = [(hash(of(array).shape(array)), of(array).fingerprint(array)) for _, array in named]

    def result() -> int | None:
        known = [(shape, due()) for shape, due in parts]
        return None if any(each is None for _, each in known) else hash(tuple(known))

    return result
