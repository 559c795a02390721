"""Gives parameters and buffers the values that the launcher wants them to start from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from traindiff.core import inspection, recorder
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import private, shards, tensors
from traindiff.frameworks.pytorch.inspecting import grafts
from traindiff.frameworks.pytorch.state import GATHERED, State


def _fingerprint(parameter: Any) -> int | None:
    flat = shards.flat_of(parameter)
    plain = grafts.local(flat if hasattr(flat, "_local_tensor") else flat.data)
    return None if plain is None else tensors.fingerprint(plain)


def _take_value(name: str, tensor: Any) -> bool:
    if (tensor := grafts.local(tensor)) is None:
        return False
    is_jittered, name = inspection.is_jittered(name), inspection.start_name(name)
    if not (is_jittered or inspection.has_start_value(name)):
        return False
    value = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    if is_jittered:
        value.copy_(tensor.detach())
    write = inspection.jitter if is_jittered else inspection.read_start_value
    if not write(name, value.data_ptr(), value.numel() * value.element_size()):
        return False
    tensor.data.copy_(value)  # Through .data, a graph that has used the tensor stays valid.
    return True


class Start:
    def __init__(self, state: State, trained: Callable[[], list[Any]]) -> None:
        self._state = state
        self._trained = trained
        self._as_started: dict[int, int | None] = {}  # fingerprints
        self._first_buffers: dict[str, Any] = {}

    def take(self, used: list[Any]) -> bool:
        """Again if the script has since initialised its tensors. True if it changed any."""
        with tensors.unobserved(), private.without_overrides():
            now = [(t, _fingerprint(t)) for t in used if not torch.nn.parameter.is_lazy(t)]
            real = [(t, fingerprint) for t, fingerprint in now if fingerprint is not None]
            if self._as_started and self._state.has_shards():  # Gathered copies come and go.
                real = [
                    it for it in real if id(it[0]) in self._as_started or shards.is_shard(it[0])
                ]
            if all(self._as_started.get(id(t)) == fingerprint for t, fingerprint in real):
                return False
            self._state.refresh(self._trained() or [t for t, _ in real if t.requires_grad])
            inspection.has_started = True
            return sum(map(self._take_item, self._state.items)) > 0

    def _take_item(self, item: Any) -> bool:
        is_buffer = item.kind == recorder.BUFFER
        if torch.nn.parameter.is_lazy(item.tensor) or item.name in self._first_buffers:
            return False
        parts = list(item.values())
        if (whole := shards.gathered_copy(item.tensor)) is not None:
            parts.append((item.name + GATHERED, whole))
        changed = sum(_take_value(name, part) for name, part in parts) > 0
        if not is_buffer:
            self._as_started[id(item.tensor)] = _fingerprint(item.tensor)
        elif type(item.tensor) in tensors.PLAIN_TYPES and not item.tensor.is_meta:
            self._first_buffers[item.name] = item.tensor.detach().clone()
        return changed

    def add_buffers(self, snapshot: Snapshot) -> None:
        for item in self._state.items:
            if item.kind == recorder.BUFFER and item.name in self._first_buffers:
                first = self._first_buffers[item.name]
                tensors.add(snapshot, item.name, item.kind, first, item.bystander)
