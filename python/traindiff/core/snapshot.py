"""Hands tensors to the recorder, many in one call."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from traindiff.core import gpu, recorder

# Copies of tensors are released in portions of this size.
_COPIED_BYTES_AT_ONCE = 16 << 20

# A fingerprint that a device may still be working on. It gives None if it was lost.
Due = Callable[[], "int | None"]


class Snapshot:
    """Tensors for one phase. They are read at `flush`, and must not change until then."""

    def __init__(self, phase: int) -> None:
        self.phase = phase
        self._pairs = array("Q")
        self._device_ids = array("I")
        self._device_words = array("q")
        self._owners: list[object] = []
        self._device_owners: list[object] = []
        self._due: list[tuple[str, int, Due]] = []
        self._copied_bytes = 0
        self.is_thinned: bool | None = None  # once the recorder has been asked
        self.may_be_dropped = False  # before a device has given its digests
        self.is_in_place = True  # everything added so far is read where the training keeps it

    def add(self, tensor_id: int, address: int, owner: object, copied_bytes: int = 0) -> None:
        """`address` is that of row-major bytes that `owner` keeps alive; 0 means unchanged."""
        self._pairs.append(tensor_id)
        self._pairs.append(address)
        self._owners.append(owner)
        if copied_bytes:
            self._copied_bytes += copied_bytes
            if self._copied_bytes > _COPIED_BYTES_AT_ONCE:
                self._flush_host()

    def add_all(self, ids: list[int], addresses: list[int], owners: list[Any]) -> None:
        pairs = ids + addresses
        pairs[::2], pairs[1::2] = ids, addresses
        self._pairs.fromlist(pairs)
        self._owners += owners

    def add_on_device(self, tensor_id: int, description: gpu.Description, owner: object) -> None:
        self._device_ids.append(tensor_id)
        self._device_words.extend(description)
        self._device_owners.append(owner)

    def add_pieces(self, tensor_id: int, pieces: Sequence[Sequence[int]]) -> None:
        """Read at once. A piece is an address, then its origin, extent and strides in bytes."""
        words = array("q", [word for piece in pieces for word in piece])
        recorder.library().traindiff_agent_observe_pieces(
            self.phase, tensor_id, words.buffer_info()[0], len(pieces)
        )

    @property
    def owners(self) -> list[Any]:
        return self._owners + self._device_owners

    @property
    def host_ids(self) -> list[int]:
        return self._pairs[::2].tolist()

    def extend(self, other: Snapshot) -> None:
        self._pairs += other._pairs
        self._device_ids += other._device_ids
        self._device_words += other._device_words
        self._owners += other._owners
        self._device_owners += other._device_owners

    def add_evidence(self, name: str, kind: int, fingerprint: int) -> None:
        value = array("Q", [fingerprint % 2**64])
        self.add(recorder.declare(name, kind, "uint64", (), False), value.buffer_info()[0], value)

    def add_due_evidence(self, name: str, kind: int, fingerprint: Due) -> None:
        """It is asked for after the tensors are read, so that one wait serves both."""
        recorder.declare(name, kind, "uint64", (), False)
        self._due.append((name, kind, fingerprint))

    def flush(self, waits: bool = True) -> None:
        """Unless it `waits`, a device's tensors are hashed in their streams' own time."""
        if self._device_ids:
            self._flush_host()
            ids, count = self._device_ids.buffer_info()
            words = self._device_words.buffer_info()[0]
            recorder.library().traindiff_agent_observe_on_device(
                self.phase, ids, words, count, waits
            )
            del self._device_ids[:], self._device_words[:], self._device_owners[:]
        while self._due:
            name, kind, due = self._due.pop()
            if (fingerprint := due()) is not None:
                self.add_evidence(name, kind, fingerprint)
        self._flush_host()

    def _flush_host(self) -> None:
        address, count = self._pairs.buffer_info()
        if count:
            recorder.library().traindiff_agent_observe(self.phase, address, count // 2)
        del self._pairs[:], self._owners[:]
        self._copied_bytes = 0
