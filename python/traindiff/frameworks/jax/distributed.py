"""Reads off shardings which processes should hold equal state. It never communicates."""

from __future__ import annotations

from typing import Any

import jax

from traindiff.core import replicas
from traindiff.frameworks.jax import cuda
from traindiff.frameworks.jax.trees import Item

_BASIS = "its sharding gives these processes the same part of it"


def _group_of(array: Any) -> replicas.Group:
    parts: dict[int, list[Any]] = {}
    for device, index in array.sharding.devices_indices_map(array.shape).items():
        parts.setdefault(device.process_index, []).append(index)
    ours = parts.get(jax.process_index())
    return replicas.group_of((rank for rank, held in parts.items() if held == ours), _BASIS)


class Replicas:
    def __init__(self) -> None:
        self._declarations = replicas.Declarations()
        self._shardings: dict[str, Any] = {}

    def declare(self, items: list[Item]) -> None:
        """Call it before the snapshot. Arrays of one process alone are left to inference."""
        if jax.process_count() == 1:
            return
        replicas.note_rank("jax", jax.process_index(), jax.process_count())
        changed = [
            item
            for item in items
            if not getattr(item.array, "is_fully_addressable", True)
            and self._shardings.get(item.name) != item.array.sharding
        ]
        self._shardings.update((item.name, item.array.sharding) for item in changed)
        self._declarations.update(
            (item.kind, item.name + suffix, _group_of(item.array))
            for item in changed
            for suffix in [shard[0] for shard in cuda.describe(item.array) or ()] or [""]
        )
