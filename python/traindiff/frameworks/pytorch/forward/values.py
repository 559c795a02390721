"""Reads and changes tensors for the recording of forward passes, without NumPy."""

from __future__ import annotations

import random
from typing import Any

import torch

from traindiff.core import given
from traindiff.core.snapshot import Due, Snapshot
from traindiff.frameworks.pytorch import private, tensors
from traindiff.passes import arrays


class Tensors(arrays.Kind):
    def is_real(self, array: Any) -> bool:
        is_traced = isinstance(array, private.fake_type) or private.is_functional(array)
        return not (is_traced or array.is_meta or private.is_wrapped(array))

    def shape(self, array: Any) -> tuple[int, ...]:
        """A nested tensor has none."""
        return (array.numel(),) if array.is_nested else tuple(array.shape)

    def is_float(self, array: Any) -> bool:
        return bool(array.is_floating_point())

    def identity(self, array: Any) -> int:
        return int(array._cdata)

    def add(self, snapshot: Snapshot, name: str, kind: int, array: Any) -> None:
        with tensors.unobserved():
            tensors.add(snapshot, name, kind, array)

    def add_copy(self, snapshot: Snapshot, name: str, kind: int, array: Any) -> None:
        with tensors.unobserved():
            for part_name, part in tensors.on_host(name, array):
                tensors.add(snapshot, part_name, kind, part.clone() if part is array else part)

    def fingerprint(self, array: Any) -> Due:
        return tensors.due_fingerprint([array])

    def moments(self, array: Any) -> tuple[int, float, float]:
        count, total, squares = 0, 0.0, 0.0
        with tensors.unobserved():
            for _, part in tensors.on_host("a weight", array):
                for piece in part.detach().flatten().split(1 << 20):
                    wide = piece.double()
                    count, total, squares = (
                        count + len(wide),
                        total + wide.sum().item(),
                        squares + wide.dot(wide).item(),
                    )
        return count, total, squares

    def with_given(self, array: Any, value: given.Value) -> Any:
        if value.shape != self.shape(array) or not value.data:
            return array
        with tensors.unobserved():
            theirs = torch.frombuffer(value.data, dtype=getattr(torch, value.dtype))
            theirs = theirs.view(value.shape).to(array.device)
            # It keeps the strides, on which a later view may rely.
            return array.clone().copy_(torch.where(theirs.isnan(), array, theirs.to(array.dtype)))

    def jittered(self, array: Any, size: float, chance: random.Random) -> Any:
        if not tensors.is_plain(array):
            return array
        with tensors.unobserved():
            generator = torch.Generator().manual_seed(chance.getrandbits(63))
            moves = torch.empty(array.shape, dtype=torch.float64, device="cpu")
            factors = 1 + moves.uniform_(-size, size, generator=generator).to(array.device)
        moved = array.clone()  # It needs a gradient if `array` does.
        with tensors.unobserved():
            return moved.copy_(array * factors)

    def take(self, array: Any, positions: list[int], axis: int) -> Any:
        return array.index_select(axis, torch.tensor(positions, device=array.device))

    def beside_another(self, array: Any, axis: int) -> Any:
        other = array.flip(-1 if axis == 0 else 0)
        return torch.cat([array, other * 2 if self.is_float(array) else other], axis)
