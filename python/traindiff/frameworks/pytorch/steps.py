"""Turns PyTorch's backward passes and optimizer steps into recorded steps.

With an optimizer, a step ends when its outermost `step()` returns. Without one, a step has ended
if the differentiated tensors have changed by the next backward pass, or by the exit.
"""

from __future__ import annotations

import weakref
import zlib
from typing import Any

import torch

from traindiff.core import notes, problems, recorder, sites, training, variables
from traindiff.core.naming import loss_name
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import batches, cuda, distributed, modules, switches, tensors
from traindiff.frameworks.pytorch.inspector import Inspector
from traindiff.frameworks.pytorch.state import State, parameters_of

_MOST_EXCURSIONS = 2
_PASSES_WITH_OPS_NOTED = 4
_LARGEST_LOSS = 4096  # elements; a larger root of a backward pass is an activation


def _leaves(roots: list[Any]) -> list[Any]:
    """The tensors that a backward pass from `roots` gives gradients to."""
    leaves = []
    waiting = [root.grad_fn for root in roots]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if type(node).__name__ == "AccumulateGrad":
            leaves.append(node.variable)
        waiting += [parent for parent, _ in node.next_functions]
    return leaves


def _rank() -> int | None:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    return None


def _note_order(names: list[str]) -> None:
    """An order that changes between runs comes from a set of parameters."""
    text = "\n".join(names).encode("utf-8", "backslashreplace")
    notes.order(digest=zlib.crc32(text), at=sites.user_line())


def _is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0


class Steps(training.Trainer):
    def __init__(self, registry: modules.Registry) -> None:
        self.batches = batches.Batches(registry.fingerprint_buffers)
        self._state = State(registry)
        self._losses: list[Any] = []
        self._losses_are_provisional = False  # they come from autograd.grad
        self._witness: Any = None  # a parameter whose gradient shows whether the losses still count
        self._passes = 0
        self._idle_passes = 0  # since the last step of an optimizer
        self._usual_idle_passes = 0
        self._optimizer_steps = 0
        self._candidates: dict[int, Any] = {}  # weak references to the leaves last seen
        self._manual: list[Any] = []  # trained tensors, which an optimizer may not hold
        self._watched: list[tuple[Any, int]] = []  # and their fingerprints at the last pass
        self._scope: variables.Scope | None = None
        self._excursions = 0
        self._made_optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._has_final_state = False
        self._inspector: Inspector | None = None

    def add_inspector(self) -> None:
        def trained() -> list[Any]:
            return [each for made in self._made_optimizers for each in parameters_of(made)]

        self._inspector = Inspector(self._state, trained)
        self.batches.on_input = self._inspector.on_batch

    def before_backward(
        self, roots: list[Any], inputs: list[Any] | None, accumulates: bool
    ) -> None:
        self._passes += 1
        self._idle_passes += 1
        if self._inspector is not None:
            self._inspector.before_backward(roots)
        if self._passes <= _PASSES_WITH_OPS_NOTED:
            cuda.note_backward_ops(roots)
        if not self._optimizer_steps or self._watched or self._is_time_to_look():
            leaves = self._trained_among(_leaves(roots) if inputs is None else inputs)
            if leaves:
                self._before_possible_manual_update(leaves)
        self.batches.mark_as_trained_on()
        self._keep_losses(roots, accumulates)

    def before_backward_in_step(self, roots: list[Any], accumulates: bool) -> None:
        if self._inspector is not None:
            self._inspector.before_backward(roots)
        self.batches.mark_as_trained_on()
        self._keep_losses(roots, accumulates)

    def after_backward(self, gradients: dict[int, Any] | None) -> None:
        if self._watched:
            # By the time that a manual update is noticed, the gradients are gone.
            snapshot = training.restart(recorder.UPDATE)
            self._state.add_gradients(snapshot, gradients)
            self._state.add_tensors(snapshot, recorder.BUFFER)
            snapshot.flush()
        if gradients is None:
            trained = (item.tensor for item in self._state.items if not item.bystander)
            self._witness = next((t for t in trained if t.is_leaf and t.grad is not None), None)

    def on_new_optimizer(self, optimizer: Any) -> None:
        self._made_optimizers.add(optimizer)
        notes.optimizer()

    def hold_modules(self) -> None:
        """Keeps modules made since the last step, which may be gone by the exit."""
        if training.state.has_step_zero:
            self._state.refresh([], release=False)

    def join_as_parent(self) -> None:
        """For a process that took no step, but may have merged what its children trained."""
        self._state.refresh([])
        if self._state.items:
            self._has_final_state = True
            self._join()

    def before_optimizer_step(self, optimizer: Any) -> None:
        self._state.add_optimizer(optimizer)
        self._watched = []
        if not training.state.has_step_zero:
            self._join()
            self._state.refresh(parameters_of(optimizer) + self._manual)
            self._observe_step_zero()
            self._commit_step_zero()

    def after_optimizer_step(self, optimizer: Any) -> None:
        self._join()
        self._optimizer_steps += 1
        self._usual_idle_passes = max(self._usual_idle_passes, self._idle_passes)
        self._idle_passes = 0
        parameters = parameters_of(optimizer)
        owned = self._owned() if self._manual else set()
        self._manual = [tensor for tensor in self._manual if id(tensor) not in owned]
        self._state.refresh(parameters + self._manual)
        if self._optimizer_steps <= len(self._state.optimizers()):
            names = {id(item.tensor): item.name for item in self._state.items}
            order = [names[id(parameter)] for parameter in parameters]
            _note_order(order)
        snapshot = training.restart(recorder.UPDATE)
        self._add_losses(snapshot)
        self._state.add_gradients(snapshot)
        self._state.add_after_update(snapshot, optimizer)
        self._commit_update(snapshot)

    def end_last_step(self) -> None:
        replaced = self._scope is not None and self._state.follow_variables(self._scope)
        with tensors.unobserved():
            if self._watched and (replaced or self._has_changed()):
                self._state.refresh([], release=False)
                self._commit_manual_update()

    def add_final_state(self, snapshot: Snapshot) -> None:
        switches.note_in_effect()
        if not training.state.has_step_zero and not self._has_final_state:
            return  # Gradients were taken, but nothing was trained.
        with tensors.unobserved():
            self._state.refresh([], release=False)
            self._state.add_tensors(snapshot, recorder.PARAMETER, recorder.BUFFER)
            self._state.add_optimizer_state(snapshot, self._state.optimizers())
            snapshot.flush()

    def _join(self) -> None:
        if self not in training.state.trainers:
            training.join(self, _rank())

    def _is_time_to_look(self) -> bool:
        """For manual updates beside or after an optimizer's. Walking every graph would be slow."""
        overdue = self._idle_passes - self._usual_idle_passes
        return _is_power_of_two(self._passes) or (overdue > 0 and _is_power_of_two(overdue))

    def _owned(self) -> set[int]:
        return {id(p) for optimizer in self._state.optimizers() for p in parameters_of(optimizer)}

    def _trained_among(self, leaves: list[Any]) -> list[Any]:
        """Leaves out what an optimizer holds, and inputs that only need a gradient for a moment."""
        if distributed.holds_shards(self._made_optimizers):
            return []
        has_parameters = any(isinstance(leaf, torch.nn.Parameter) for leaf in leaves)
        if has_parameters or self._optimizer_steps or self._made_optimizers:
            lasting = {key for key, ref in self._candidates.items() if ref() is not None}
            self._candidates = {id(leaf): weakref.ref(leaf) for leaf in leaves}
            if not self._optimizer_steps and self._made_optimizers:
                lasting = set()  # as in the inner loop of adversarial training
            leaves = [t for t in leaves if isinstance(t, torch.nn.Parameter) or id(t) in lasting]
        elif any(isinstance(tensor, torch.nn.Parameter) for tensor in self._manual):
            return []  # A gradient with respect to the inputs of a model.
        owned = self._owned()
        return list({id(leaf): leaf for leaf in leaves if id(leaf) not in owned}.values())

    def _has_changed(self) -> bool:
        def differs(pairs: list[tuple[Any, int]]) -> bool:
            return tensors.fingerprints([t for t, _ in pairs]) != [before for _, before in pairs]

        # After an update the first tensor tells; otherwise a GPU hashes the rest together.
        return differs(self._watched[:1]) or differs(self._watched[1:])

    def _before_possible_manual_update(self, leaves: list[Any]) -> None:
        self._join()
        in_place = any(isinstance(leaf, torch.nn.Parameter) for leaf in leaves)
        kept = not {id(t) for t, _ in self._watched}.isdisjoint(map(id, leaves))
        updated = bool(self._watched) and (self._has_changed() or not (kept or in_place))
        updated = updated and not self._is_excursion()
        self._manual = leaves
        self._watched = []
        self._state.refresh(leaves)
        if updated:
            self._commit_manual_update()
        elif not training.state.has_step_zero:
            self._observe_step_zero()
        self._watched = list(zip(leaves, tensors.fingerprints(leaves)))
        # An update that makes new tensors can be followed only through the script's variables.
        self._scope = None if kept or in_place else variables.Scope()
        variables.keep(self._scope)

    def _is_excursion(self) -> bool:
        """Before an optimizer's first step, SAM and the like move the weights there and back."""
        if self._optimizer_steps or not self._made_optimizers or training.state.has_step_zero:
            return False
        self._excursions += 1
        if self._excursions > _MOST_EXCURSIONS:
            problems.warn(
                f"an optimizer takes no step, so {_MOST_EXCURSIONS} manual updates went uncounted"
            )
        return self._excursions <= _MOST_EXCURSIONS

    def _observe_step_zero(self) -> None:
        snapshot = training.restart(recorder.INITIAL)
        self._state.add_tensors(snapshot, recorder.PARAMETER, recorder.BUFFER)
        snapshot.flush()

    def _commit_step_zero(self) -> None:
        self._state.note_origins()
        switches.note_in_effect()
        snapshot = Snapshot(recorder.INITIAL)
        if self._inspector is not None:
            self._inspector.add_step_zero(snapshot)
        training.commit(snapshot)

    def _commit_manual_update(self) -> None:
        if not training.state.has_step_zero:
            self._commit_step_zero()
        snapshot = Snapshot(recorder.UPDATE)
        self._add_losses(snapshot)
        self._state.add_tensors(snapshot, recorder.PARAMETER)
        self._commit_update(snapshot)

    def _commit_update(self, snapshot: Snapshot) -> None:
        self.batches.add_evidence(snapshot)
        self._state.add_finished(snapshot)
        if self._inspector is not None:
            self._inspector.add_update(snapshot)
        training.commit(snapshot)

    def _keep_losses(self, roots: list[Any], accumulates: bool) -> None:
        """Keeps the losses whose gradients will be part of the next update."""
        cleared = self._witness is not None and self._witness.grad is None
        if accumulates and (cleared or self._losses_are_provisional):
            self._losses = []
        elif not accumulates and self._losses and not self._losses_are_provisional:
            return
        kept = [root.detach().clone() for root in roots if root.numel() <= _LARGEST_LOSS]
        self._losses = training.bounded(self._losses + kept) if accumulates else kept
        self._losses_are_provisional = not accumulates

    def _add_losses(self, snapshot: Snapshot) -> None:
        for index, loss in enumerate(self._losses):
            tensors.add(snapshot, loss_name(index), recorder.LOSS, loss)
        self._losses = []
