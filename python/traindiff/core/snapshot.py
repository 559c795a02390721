"""Hands tensors to the recorder, many in one call."""

from __future__ import annotations

from array import array
from typing import Any

from traindiff.core import gpu, recorder

# Copies of device tensors are released in portions of this size.
_COPIED_BYTES_AT_ONCE = 256 << 20


class Snapshot:
    """Tensors for one phase. They are read at `flush`, and must not change until then."""

    def __init__(self, phase: int) -> None:
        self.phase = phase
        self._pairs = array("Q")
        self._device_ids = array("I")
        self._device_words = array("q")
        self._owners: list[object] = []
        self._copied_bytes = 0
        self.is_in_place = True  # everything added so far is read where the training keeps it

    def add(self, tensor_id: int, address: int, owner: object, copied_bytes: int = 0) -> None:
        """`address` is that of row-major bytes that `owner` keeps alive; 0 means unchanged."""
        self._pairs.append(tensor_id)
        self._pairs.append(address)
        self._owners.append(owner)
        if copied_bytes:
            self._copied_bytes += copied_bytes
            if self._copied_bytes > _COPIED_BYTES_AT_ONCE:
                self.flush()

    def add_on_device(self, tensor_id: int, description: gpu.Description, owner: object) -> None:
        self._device_ids.append(tensor_id)
        self._device_words.extend(description)
        self._owners.append(owner)

    @property
    def owners(self) -> list[Any]:
        return self._owners

    def extend(self, other: Snapshot) -> None:
        self._pairs += other._pairs
        self._device_ids += other._device_ids
        self._device_words += other._device_words
        self._owners += other._owners

    def add_evidence(self, name: str, kind: int, fingerprint: int) -> None:
        value = array("Q", [fingerprint % 2**64])
        self.add(recorder.declare(name, kind, "uint64", (), False), value.buffer_info()[0], value)

    def flush(self) -> None:
        address, count = self._pairs.buffer_info()
        recorder.library().traindiff_agent_observe(self.phase, address, count // 2)
        if self._device_ids:
            ids, count = self._device_ids.buffer_info()
            words = self._device_words.buffer_info()[0]
            recorder.library().traindiff_agent_observe_on_device(self.phase, ids, words, count)
        del self._pairs[:], self._device_ids[:], self._device_words[:]
        self._owners.clear()
        self._copied_bytes = 0
