"""Follows the gradients from the backward pass to the update, and notes optimizers' settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from traindiff.core import given, inspection, notes, patching, recorder, sites
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import optimizers, private, tensors
from traindiff.frameworks.pytorch.inspecting import grafts
from traindiff.frameworks.pytorch.state import LARGE_TENSOR, State

_RAW, _UNCLIPPED, _AS_MULTIPLE = " (raw)", " (unclipped)", " (multiple)"
# These choose a kernel, and are no part of the update's rule.
_OF_KERNELS = {"foreach", "fused", "capturable", "differentiable", "initial_lr", "param_names"}


def _multiple(earlier: Any, now: Any) -> Any:
    """The factor by which a large gradient has since been divided, if that is all that changed."""
    if now is None or now.shape != earlier.shape or earlier.numel() < LARGE_TENSOR:
        return None
    largest = now.flatten().abs().argmax()
    factor = earlier.flatten()[largest].double() / now.flatten()[largest].double()
    limits = torch.finfo(earlier.dtype)
    is_multiple = torch.allclose(now * factor, earlier, rtol=4 * limits.eps, atol=limits.tiny)
    return factor if is_multiple else None


def _note_reduction(*_: Any, **__: Any) -> None:
    notes.landmark(what="collective", settings=[], stack=sites.user_stack())


class Updates:
    def __init__(self, state: State) -> None:
        self._state = state
        self._earlier: dict[str, dict[str, Any]] = {}  # copies of gradients, by suffix and name
        self._groups: dict[tuple[int, int], list[str]] = {}
        self._made: dict[int, list[str]] = {}
        self._schedule_steps: dict[tuple[str, ...], int] = {}
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            patching.before(torch.nn.utils, name, self._before_clipping)
        patching.before(torch.optim.Optimizer, "__init__", self._on_new_optimizer)
        patching.before(torch.optim.Optimizer, "zero_grad", self._on_clearing)
        patching.before(torch.nn.Module, "zero_grad", self._on_clearing)
        for name in ("__init__", "no_sync", "register_comm_hook"):
            patching.before(torch.nn.parallel.DistributedDataParallel, name, _note_reduction)
        patching.before(torch.optim.lr_scheduler.LRScheduler, "__init__", self._on_new_schedule)
        patching.before(torch.optim.lr_scheduler.LRScheduler, "step", self._on_schedule_step)

    def _on_new_optimizer(self, optimizer: Any, *_: Any, **__: Any) -> None:
        self._made[id(optimizer)] = sites.user_stack()

    def _on_clearing(self, *_: Any, **__: Any) -> None:
        if not private.is_compiling():
            notes.landmark(what="clear", settings=[], stack=sites.user_stack())

    def _on_new_schedule(self, schedule: Any, *_: Any, **__: Any) -> None:
        settings = [
            f"schedule={type(schedule).__name__}",
            *inspection.plain_settings(vars(schedule)),
        ]
        notes.landmark(what="schedule", settings=settings, stack=sites.user_stack())

    def _on_schedule_step(self, schedule: Any, *_: Any, **__: Any) -> None:
        if not private.is_compiling() and getattr(schedule, "_step_count", 0) > 0:
            stack = tuple(sites.user_stack())
            self._schedule_steps[stack] = self._schedule_steps.get(stack, 0) + 1

    def _before_clipping(self, _: Any = None, *args: Any, **kwargs: Any) -> None:
        """Optax clips within its update, so there the gradient is seen before."""
        if private.is_compiling():
            return
        kwargs.pop("parameters", None)
        limit = args[0] if args else kwargs.pop("max_norm", kwargs.pop("clip_value", None))
        settings = inspection.plain_settings({"clipping limit": limit, **kwargs})
        notes.landmark(what="clip", settings=settings, stack=sites.user_stack())
        if _UNCLIPPED not in self._earlier:
            self._keep(_UNCLIPPED)

    def gradients(self) -> Iterator[tuple[str, Any]]:
        for item in self._state.items:
            gradient = item.tensor.grad if item.tensor.is_leaf else None
            for name, part in item.parts(gradient) if gradient is not None else ():
                if (plain := grafts.local(part)) is not None:
                    yield name, plain

    def _keep(self, suffix: str) -> None:
        with tensors.unobserved(), private.without_overrides():
            self._earlier[suffix] = {name: it.detach().clone() for name, it in self.gradients()}

    def put_gradients(self, prefix: str, optimizer: Any = None) -> None:
        if not given.has_any(prefix):
            return
        # Where an optimizer updates copies, the parameters themselves rightly have no gradient.
        held = None if optimizer is None else set(map(id, optimizers.parameters_of(optimizer)))
        for item in self._state.items:
            tensor = item.tensor
            is_lacking = tensor.requires_grad and tensor.is_leaf and tensor.grad is None
            if is_lacking and given.has(prefix + item.name) and (not held or id(tensor) in held):
                tensor.grad = torch.zeros_like(tensor)
        for name, gradient in self.gradients():
            grafts.put(gradient, prefix + name)

    def after_backward(self) -> None:
        self.put_gradients("raw ")
        if inspection.is_traced():
            self._keep(_RAW)

    def before_step(self, optimizer: Any) -> None:
        self.put_gradients("gradient ", optimizer)
        notes.landmark(what="update", settings=[], stack=sites.user_stack())
        for index, group in enumerate(optimizer.param_groups):
            values = {k: v for k, v in group.items() if k not in _OF_KERNELS and k != "params"}
            if isinstance(values.get("lr"), torch.Tensor):
                values["lr"] = float(values["lr"])
            settings = inspection.plain_settings(values)
            if self._groups.get((id(optimizer), index)) != settings:
                self._groups[id(optimizer), index] = settings
                notes.group(
                    step=inspection.step(),
                    optimizer=type(optimizers.holder_of_state(optimizer)).__name__,
                    names=self._state.names_of(group["params"]),
                    settings=settings,
                    stack=self._made.get(id(optimizer), []),
                )

    def after_step(self, stepped: list[Any]) -> None:
        if not given.has_any("state "):
            return
        for item in self._state.items:
            for name, part in item.values():
                grafts.put(part, f"state {item.kind} {name}")
        for name, part, _ in self._state.optimizer_state(stepped):
            grafts.put(part, f"state {recorder.OPTIMIZER} {name}")

    def move_to(self, snapshot: Snapshot) -> None:
        now = dict(self.gradients()) if self._earlier else {}
        for suffix, copies in self._earlier.items():
            for name, copy in copies.items():
                factor = _multiple(copy, now.get(name))
                stored = (suffix, copy) if factor is None else (suffix + _AS_MULTIPLE, factor)
                tensors.add(snapshot, name + stored[0], recorder.GRADIENT, stored[1])
        for stack, count in self._schedule_steps.items() if inspection.step() > 1 else ():
            settings = [f"calls for each update={count}"]
            notes.landmark(what="schedule-step", settings=settings, stack=list(stack))
        self._earlier, self._schedule_steps = {}, {}
