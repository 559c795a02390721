"""Keeps the values that a step's model and loss are given."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes, patching, recorder, training
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import cuda, private, tensors
from traindiff.frameworks.pytorch.inspecting import grafts
from traindiff.frameworks.pytorch.inspecting.calls import Calls

_LOSS_FUNCTIONS = (
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "ctc_loss",
    "huber_loss",
    "l1_loss",
    "mse_loss",
    "nll_loss",
    "smooth_l1_loss",
)


class _Kept(NamedTuple):
    name: str
    sequence: int
    receiver: Any  # the model; None for a target
    tensor: Any  # kept, so that no other takes its id
    copy: Any


class Batches:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._kept: dict[int, _Kept] = {}
        self._names = Names()
        self._evaluations = 0
        for name in _LOSS_FUNCTIONS:
            patching.around(torch.nn.functional, name, self._loss_function)

    def add(self, role: str, value: Any, receiver: Any = None) -> None:
        with private.without_overrides():
            for name, tensor in tensors.within(value, role):
                size = tensor.numel() * tensor.element_size()
                is_data = type(tensor) is torch.Tensor and tensors.grad_fn(tensor) is None
                if (
                    is_data
                    and size <= inspection.LARGEST_BATCH_BYTES
                    and id(tensor) not in self._kept
                ):
                    name = self._names.unique(name)
                    grafts.replace(tensor, f"batch {name}")
                    copy = tensor.detach().to("cpu", copy=True)
                    sequence = private.next_sequence()
                    self._kept[id(tensor)] = _Kept(name, sequence, receiver, tensor, copy)

    def _loss_function(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if private.is_compiling() or private.is_transforming() or cuda.is_capturing() or not args:
            return original(*args, **kwargs)
        if getattr(args[0], "requires_grad", False) and torch.is_grad_enabled():
            training.attempt(self.add, "target", args[1] if len(args) > 1 else kwargs.get("target"))
        loss = original(*args, **kwargs)
        training.attempt(self._on_loss, loss)
        return loss

    def _on_loss(self, loss: Any) -> None:
        with private.without_overrides():
            is_evaluated = not loss.requires_grad and type(loss) is torch.Tensor
            if is_evaluated and loss.dim() == 0 and not loss.is_meta:
                self._evaluations += 1
                step = training.state.steps
                notes.evaluation(step=step, loss=repr(float(loss)), index=self._evaluations)

    def drop_before(self, sequence: int) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if kept.sequence >= sequence}

    def move_to(self, snapshot: Snapshot) -> None:
        """Only the first model counts: what later ones are given has been computed."""
        first = next((it.receiver for it in self._kept.values() if it.receiver is not None), None)
        for kept in self._kept.values():
            if kept.receiver is None or kept.receiver is first:
                tensors.add(snapshot, kept.name, recorder.BATCH, kept.copy)
        self._kept, self._names = {}, Names()
