"""Spares describing the same tensors at every step. Python's loops would take most of the time."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter, is_
from typing import Any

import torch

from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import cuda, tensors

_address, _count = torch.Tensor.data_ptr, torch.Tensor.numel
_form = attrgetter(
    "is_cpu", *(["nbytes"] if hasattr(torch.Tensor, "nbytes") else ["dtype", "shape"])
)


def are_same(left: list[Any], right: list[Any]) -> bool:
    return len(left) == len(right) and all(map(is_, left, right))


class Ids:
    """`id` calls the agent's audit hook, which makes it ten times as slow."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._ids: list[int] = []

    def of(self, objects: list[Any]) -> list[int]:
        if not are_same(objects, self._objects):
            self._objects, self._ids = list(objects), list(map(id, objects))
        return self._ids


def _extents(owners: list[Any]) -> list[int]:
    return [*map(_address, owners), *map(_count, owners), *cuda.current_streams()]


class SteadyTensors:
    """For tensors that stay at their addresses, as parameters and an optimizer's state do."""

    def __init__(self) -> None:
        self._depends_on: list[Any] = []
        self._described: Snapshot | None = None
        self._extents: list[int] = []

    def add(
        self, snapshot: Snapshot, depends_on: list[Any], describe: Callable[[Snapshot], None]
    ) -> None:
        """`describe` is called again unless `depends_on` holds the very same objects."""
        part = self._described
        if (
            part is None
            or not are_same(depends_on, self._depends_on)
            or _extents(part.owners) != self._extents
        ):
            part = Snapshot(snapshot.phase)
            describe(part)
            self._described, self._depends_on = (
                (part, depends_on) if part.is_in_place else (None, [])
            )
            self._extents = _extents(part.owners) if part.is_in_place else []
        snapshot.extend(part)


class RenewedTensors:
    """For the CPU's gradients, which are made anew at each step, and are alike but for that."""

    def __init__(self) -> None:
        self._listing: object = None
        self._ids: list[int] = []
        self._forms: list[Any] = []

    def add(
        self,
        snapshot: Snapshot,
        listing: object,
        renewed: list[Any],
        describe: Callable[[Snapshot], None],
    ) -> None:
        """`describe` adds `renewed` in their order, under names that depend on `listing` alone."""
        if listing is self._listing and (addresses := self._addresses(renewed)):
            return snapshot.add_all(self._ids, addresses, renewed)
        part = Snapshot(snapshot.phase)
        describe(part)
        is_plain = part.is_in_place and are_same(part.owners, renewed)
        self._listing = listing if is_plain and len(part.host_ids) == len(renewed) else None
        self._ids, self._forms = part.host_ids, _forms(renewed) if is_plain else []
        snapshot.extend(part)

    def _addresses(self, renewed: list[Any]) -> list[int]:
        if set(map(type, renewed)) != {torch.Tensor}:
            return []
        try:
            if _forms(renewed) != self._forms or not all(map(torch.Tensor.is_contiguous, renewed)):
                return []
            addresses = list(map(_address, renewed))
        except RuntimeError:  # Only a strided tensor can answer these.
            return []
        return addresses if min(addresses) > tensors.LARGEST_OFFSET else []


def _forms(renewed: list[Any]) -> list[Any]:
    return list(map(_form, renewed))
