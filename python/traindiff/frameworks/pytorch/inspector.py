"""Adds to PyTorch's steps what a comparison needs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from traindiff.core import inspection, notes, patching, recorder, training
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import private, tensors
from traindiff.frameworks.pytorch.first_pass import FirstPass
from traindiff.frameworks.pytorch.state import State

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


class Inspector:
    def __init__(self, state: State, trained: Callable[[], list[Any]]) -> None:
        self._state = state
        self._trained = trained
        self._as_started: dict[int, int] = {}  # fingerprints
        self._first_buffers: dict[str, Any] = {}
        self._batch: dict[int, tuple[str, Any, Any]] = {}
        self._unclipped: dict[int, Any] = {}
        self._evaluations = 0
        self._eager = contextlib.ExitStack()
        self._first_pass: FirstPass | None = FirstPass(self._start)
        for name in _LOSS_FUNCTIONS:
            patching.around(torch.nn.functional, name, self._loss_function)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            patching.before(torch.nn.utils, name, self._before_clipping)
        patching.before(torch, "compile", self._before_compiling)

    def _before_compiling(self, *_: Any, **__: Any) -> None:
        """Compiled code shows no layers."""
        if self._first_pass is not None:
            self._eager.enter_context(torch.compiler.set_stance("force_eager"))
            notes.eager_first_step()

    def _start(self, used: list[Any]) -> bool:
        """Takes the launcher's values, again if the script has since initialised its tensors."""
        plain = [t for t in used if type(t) in tensors.PLAIN_TYPES and not t.is_meta]
        with tensors.unobserved():
            if all(self._as_started.get(id(t)) == tensors.fingerprint(t) for t in plain):
                return False
            self._state.refresh(self._trained() or [t for t in plain if t.requires_grad])
            inspection.has_started = True
            changed = False
            for item in self._state.items:
                if type(item.tensor) not in tensors.PLAIN_TYPES or item.tensor.is_meta:
                    continue
                if item.kind == recorder.BUFFER and item.name in self._first_buffers:
                    continue
                changed |= _take_start_value(item.name, item.tensor)
                if item.kind == recorder.BUFFER:
                    self._first_buffers[item.name] = item.tensor.detach().clone()
                else:
                    self._as_started[id(item.tensor)] = tensors.fingerprint(item.tensor)
        return changed

    def before_backward(self, roots: list[Any]) -> None:
        if self._first_pass is not None:
            self._first_pass.end(roots)

    def on_batch(self, role: str, value: Any) -> None:
        with private.without_overrides():
            for name, tensor in tensors.within(value, role):
                size = tensor.numel() * tensor.element_size()
                is_data = type(tensor) is torch.Tensor and tensor.grad_fn is None
                if is_data and size <= inspection.LARGEST_BATCH_BYTES:
                    self._batch[id(tensor)] = (name, tensor.detach().to("cpu", copy=True), tensor)

    def _loss_function(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        loss = original(*args, **kwargs)
        if not (private.is_compiling() or private.is_transforming()):
            training.attempt(
                self._on_loss, loss, args[1] if len(args) > 1 else kwargs.get("target")
            )
        return loss

    def _on_loss(self, loss: Any, target: Any) -> None:
        if loss.requires_grad:
            self.on_batch("target", target)
        elif loss.dim() == 0 and not loss.is_meta:
            self._evaluations += 1
            step = training.state.steps
            notes.evaluation(step=step, loss=repr(float(loss)), index=self._evaluations)

    def _before_clipping(self, *_: Any, **__: Any) -> None:
        """Optax clips within its update, so there the gradient is seen before."""
        if not private.is_compiling():
            for tensor in self._trained():
                if tensor.grad is not None and id(tensor) not in self._unclipped:
                    self._unclipped[id(tensor)] = tensor.grad.detach().clone()

    def add_step_zero(self, snapshot: Snapshot) -> None:
        for item in self._state.items:
            if item.kind == recorder.BUFFER and item.name in self._first_buffers:
                first = self._first_buffers[item.name]
                tensors.add(snapshot, item.name, item.kind, first, item.bystander)

    def add_update(self, snapshot: Snapshot) -> None:
        if self._first_pass is not None:
            first_pass, self._first_pass = self._first_pass, None
            first_pass.end([])
            first_pass.report({id(item.tensor): item.name for item in self._state.items}, snapshot)
            first_pass.leave()
            self._eager.close()
        names = Names()
        for name, copy, _ in self._batch.values():
            tensors.add(snapshot, names.unique(name), recorder.BATCH, copy)
        if self._unclipped:
            self._state.add_gradients(snapshot, self._unclipped)
        self._batch, self._unclipped = {}, {}


def _take_start_value(name: str, tensor: Any) -> bool:
    if tensor.layout is not torch.strided:
        return False
    is_jittered = inspection.is_jittered(name)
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
