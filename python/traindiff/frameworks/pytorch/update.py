"""One update of a model, which can take several calls of optimizers."""

from __future__ import annotations

import enum
from typing import Any

import torch

from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import optimizers, shards, tensors


class Extent(enum.Enum):
    CALL = enum.auto()  # of one optimizer's step()
    WRAPPER = enum.auto()  # a call of something that steps several optimizers
    ENGINE = enum.auto()  # DeepSpeed's, which also clears the gradients
    PASS = enum.auto()  # a backward pass, whose hooks step the optimizers


_FREEING = (Extent.ENGINE, Extent.PASS)


class Update:
    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.optimizers: dict[Any, None] = {}  # in the order of their steps
        self.parameters: dict[int, Any] = {}  # by id
        self.state_size = 0  # of the first optimizer, before its step
        self.frees_gradients = extent in _FREEING
        self._overflows: list[Any] = []

    def is_over_at(self, optimizer: Any) -> bool:
        """For an update whose end was not seen."""
        return self.extent in (Extent.CALL, Extent.PASS) and optimizer in self.optimizers

    def add(self, optimizer: Any, parameters: list[Any], ids: list[int]) -> None:
        if not self.optimizers:
            self.state_size = len(optimizers.holder_of_state(optimizer).state)
        self.optimizers[optimizer] = None
        self.parameters.update(zip(ids, parameters))
        self._overflows.append(vars(optimizer).get("found_inf"))

    def trained(self) -> list[Any]:
        updated = list(self.parameters.values())
        return updated + shards.copied_from(updated)

    def was_skipped(self, snapshot: Snapshot) -> bool:
        """GradScaler calls a fused optimizer even after an overflow, and tells it so in a tensor.

        That is compared by its digest, which comes from the device with those of the snapshot.
        """
        if set(map(type, self._overflows)) != {torch.Tensor}:
            return False
        flags = tensors.Fingerprints(self._overflows)
        snapshot.flush()
        zeros = [torch.zeros_like(each, device="cpu") for each in self._overflows]
        found = flags.result() or tensors.fingerprints(self._overflows)
        return all(flag != zero for flag, zero in zip(found, tensors.fingerprints(zeros)))
