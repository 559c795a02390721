"""Keeps the losses whose gradients will be part of the next update."""

from __future__ import annotations

from typing import Any

import torch

from traindiff.core import recorder, training
from traindiff.core.naming import loss_name
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import optimizers, tensors

_LARGEST = 4096  # elements; a larger root of a backward pass is an activation


def _side_by_side(losses: list[Any]) -> list[Any]:
    """Numbers that follow each other on a device come to the host in one copy."""
    if len(losses) > 1 and type(losses[0]) is torch.Tensor and losses[0].is_cuda:
        kinds = {(type(loss), loss.dtype, loss.device, loss.shape, loss.layout) for loss in losses}
        return list(torch.stack(losses).unbind()) if len(kinds) == 1 else losses
    return losses


class Losses:
    def __init__(self) -> None:
        self._kept: list[Any] = []
        self._are_provisional = False  # they come from autograd.grad
        self.witness: Any = None  # a parameter whose gradient shows whether they still count
        self.has_engine = False  # DeepSpeed takes the gradients away, and still counts them
        self.scale: Any = None  # what they were multiplied by, against underflow

    def keep(self, roots: list[Any], accumulates: bool) -> None:
        cleared = self.witness is not None and self.witness.grad is None and not self.has_engine
        if accumulates and (cleared or self._are_provisional):
            self._kept = []
        elif not accumulates and self._kept and not self._are_provisional:
            return
        new = [root.detach().clone() for root in roots if root.numel() <= _LARGEST]
        self._kept = training.bounded(self._kept + new) if accumulates else new
        self._are_provisional = not accumulates

    def drop(self) -> None:
        self._kept, self.scale = [], None

    def move_to(self, snapshot: Snapshot) -> None:
        for index, loss in enumerate(_side_by_side(self._kept)):
            tensors.add(snapshot, loss_name(index), recorder.LOSS, loss)
        if self.scale is not None:
            optimizers.add_setting(snapshot, "loss scale", self.scale)
        self.drop()
