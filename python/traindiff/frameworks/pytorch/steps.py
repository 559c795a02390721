"""Turns PyTorch's backward passes and optimizer steps into recorded steps.

With an optimizer, a step ends when its outermost `step()` returns, or with the last of the calls
that make up one update. Without one, a step has ended if the differentiated tensors have changed by
the next backward pass, or by the exit.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from traindiff.core import notes, patching, problems, recorder, sites, training, variables
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import (
    batches,
    cuda,
    distributed,
    graphs,
    modules,
    optimizers,
    private,
    shards,
    switches,
    tensors,
)
from traindiff.frameworks.pytorch.losses import Losses
from traindiff.frameworks.pytorch.optimizers import parameters_of
from traindiff.frameworks.pytorch.state import State
from traindiff.frameworks.pytorch.update import Extent, Update

if TYPE_CHECKING:
    from traindiff.frameworks.pytorch.inspecting.inspector import Inspector

_MOST_EXCURSIONS = 2
_PASSES_WITH_OPS_NOTED = 4


def leaves_of(roots: list[Any]) -> list[Any]:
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
        self.losses = Losses()
        self.update: Update | None = None
        self._was_updated_in_pass = False  # the last one
        self.passes = 0
        self._idle_passes = 0  # since the last step of an optimizer
        self._usual_idle_passes = 0
        self._optimizer_steps = 0
        self._candidates: dict[int, Any] = {}  # weak references to the leaves last seen
        self._manual: list[Any] = []  # trained tensors, which an optimizer may not hold
        self._watched: list[Any] = []  # those of the last pass, until an optimizer steps
        self._as_watched = tensors.Fingerprints([])
        self._as_left: list[object] = []  # signs of their state after that pass
        self._is_accumulating = False
        self._scope: variables.Scope | None = None
        self._excursions = 0
        self.made_optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._has_final_state = False
        self._inspector: Inspector | None = None

    def add_inspector(self) -> None:
        from traindiff.frameworks.pytorch.inspecting.inspector import Inspector

        def trained() -> list[Any]:
            return [each for made in self.made_optimizers for each in parameters_of(made)]

        self._inspector = Inspector(self._state, trained, self._end_manual_update)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            patching.after(torch.nn.utils, name, self._after_clipping)

    def before_backward(
        self, roots: list[Any], inputs: list[Any] | None, accumulates: bool
    ) -> None:
        self._end_update_before_pass()
        if self.passes < _PASSES_WITH_OPS_NOTED:
            cuda.note_backward_ops(roots)
        if self._inspector is not None:
            self._inspector.before_backward(roots)
        self._begin_pass(lambda: leaves_of(roots) if inputs is None else inputs)
        self.batches.mark_as_trained_on()
        self.losses.keep(roots, accumulates)

    def _begin_pass(self, leaves: Callable[[], list[Any]]) -> None:
        self.passes += 1
        self._idle_passes += 1
        self._was_updated_in_pass = False
        self._is_accumulating = bool(self._as_left) and self._as_left == self._signs_of_update()
        if self._is_accumulating:
            return
        if not self._optimizer_steps or self._watched or self._is_time_to_look():
            trained = self._trained_among(leaves())
            if trained:
                self._before_possible_manual_update(trained)

    def before_backward_in_step(self, roots: list[Any], accumulates: bool) -> None:
        if self._inspector is not None:
            self._inspector.before_backward(roots)
        self.batches.mark_as_trained_on()
        self.losses.keep(roots, accumulates)

    def after_backward(self, gradients: dict[int, Any] | None) -> None:
        if self._inspector is not None:
            self._inspector.after_backward(self.losses.has_engine)
        if self.update is not None:
            self.end_update_in_pass()
        if self._watched and not self._is_accumulating:
            self._read_gradients_ahead(gradients)
        if gradients is None:
            trained = (item.tensor for item in self._state.items if not item.bystander)
            self.losses.witness = next(
                (t for t in trained if t.is_leaf and t.grad is not None), None
            )
        self._as_left = self._signs_of_update()

    def _read_gradients_ahead(self, gradients: dict[int, Any] | None) -> None:
        """By the time that a manual update is noticed, they are gone."""
        snapshot = training.restart(recorder.UPDATE)
        snapshot.may_be_dropped = bool(self.made_optimizers)
        with tensors.unobserved():
            self._state.add_gradients(snapshot, gradients)
            self._state.add_tensors(snapshot, recorder.BUFFER)
        snapshot.flush(waits=not snapshot.may_be_dropped)

    def _after_clipping(self, *_: Any, **__: Any) -> None:
        """A comparison is of what reaches the update, also where that is made by hand."""
        if private.is_compiling() or self._inspector is None:
            return
        if self._watched and not self.made_optimizers:
            with private.without_overrides():
                self._inspector.before_manual_update()
                self._read_gradients_ahead(None)

    def _signs_of_update(self) -> list[object]:
        """To look at a device's tensors is to wait for it. Where the script has an optimizer, a
        pass is taken to accumulate while these stay the same."""
        watched = self._watched
        if not (watched and self.made_optimizers and watched[0].is_cuda):
            return []
        gradient = getattr(self.losses.witness, "grad", None)
        return [id(gradient), getattr(gradient, "_version", None), *(t._version for t in watched)]

    def before_replay(self, graph: graphs.Captured) -> None:
        if graph.roots:
            self._end_update_before_pass()
            self._begin_pass(lambda: graph.leaves)
        if graph.optimizers:
            self.begin_update(Extent.WRAPPER)
        for optimizer in graph.optimizers:
            self.before_optimizer_step(optimizer)

    def after_replay(self, graph: graphs.Captured) -> None:
        if graph.roots:
            self.batches.on_replayed_input(graph.inputs)
            self.batches.mark_as_trained_on()
            self.losses.keep(graph.roots, accumulates=True)
            self.after_backward(None)
        if graph.optimizers:
            self.end_update()

    def on_new_optimizer(self, optimizer: Any) -> None:
        self.made_optimizers.add(optimizer)
        notes.optimizer()
        if self._inspector is not None:
            self._inspector.on_new_optimizer()

    def unused_optimizers(self) -> list[Any]:
        used = set(self._state.optimizers())
        return [each for each in self.made_optimizers if each not in used]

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

    def begin_update(self, extent: Extent) -> None:
        """The steps of optimizers from here to `end_update` are one."""
        self.end_update()
        self.update = Update(extent)

    def before_optimizer_step(self, optimizer: Any, is_in_pass: bool = False) -> None:
        parameters = parameters_of(optimizer)
        if self.update is not None and self.update.is_over_at(optimizer):
            self.end_update()
        if self.update is None:
            # Trainers that update inside the backward pass go on to step an empty optimizer.
            if (
                self._was_updated_in_pass
                and not is_in_pass
                and all(p.grad is None for p in parameters)
            ):
                return
            self.update = Update(Extent.PASS if is_in_pass else Extent.CALL)
        update = self.update
        is_first = not update.optimizers
        update.add(optimizer, parameters, self._state.ids.of(parameters))
        self._state.add_optimizer(optimizer, parameters)
        self._watched, self._as_left = [], []
        if self._inspector is not None:
            if not self._state.knows(parameters):
                self._state.refresh(update.trained() + self._manual)
            self._inspector.before_step(optimizer)
        if update.frees_gradients or not training.state.has_step_zero:
            with tensors.unobserved():
                self._read_before_step(update, parameters, is_first)

    def _read_before_step(self, update: Update, parameters: list[Any], is_first: bool) -> None:
        if not training.state.has_step_zero:
            self._join()
            self._state.refresh(update.trained() + self._manual)
            self._observe_step_zero()
            self._commit_step_zero()
        if update.frees_gradients:
            snapshot = training.restart(recorder.UPDATE) if is_first else Snapshot(recorder.UPDATE)
            if not self._state.knows(parameters):
                self._state.refresh(update.trained() + self._manual)
            self._state.add_gradients(snapshot, {id(p): p.grad for p in parameters})
            snapshot.flush(waits=False)

    def before_inner_step(self, optimizer: Any) -> None:
        """An optimizer inside another matters if it updates copies that the outer does not show."""
        update, parameters = self.update, parameters_of(optimizer)
        if update is None or any(
            optimizer is optimizers.holder_of_state(o) for o in update.optimizers
        ):
            return
        if not update.parameters.keys() >= set(map(id, parameters)):
            update.add(optimizer, parameters, self._state.ids.of(parameters))
            self._state.add_optimizer(optimizer, parameters)

    def after_optimizer_step(self, is_in_pass: bool = False) -> None:
        extent = None if self.update is None else self.update.extent
        if extent is Extent.CALL or (extent is Extent.PASS and not is_in_pass):
            self.end_update()

    def end_update_in_pass(self) -> None:
        """After a backward pass. An optimizer with gradients left is yet to do its part."""
        update = self.update
        if update is None or update.extent is not Extent.PASS:
            return
        others = (each for each in self.made_optimizers if each not in update.optimizers)
        if all(p.grad is None for each in others for p in parameters_of(each)):
            self.end_update()
            self._was_updated_in_pass = True

    def _end_update_before_pass(self) -> None:
        if (update := self.update) is not None and update.optimizers:
            is_cut_short = update.extent is Extent.CALL  # Its step() has raised an exception.
            self.update = None if is_cut_short else update
            self.end_update()
            if update.extent is Extent.WRAPPER:
                self.update = Update(update.extent)

    def end_update(self) -> None:
        update, self.update = self.update, None
        if update is not None and update.optimizers:
            with tensors.unobserved():
                self._record(update)
        elif update is not None and update.extent is Extent.ENGINE:
            self.losses.drop()  # It has skipped a batch that overflowed.

    def _record(self, update: Update) -> None:
        self._join()
        self._optimizer_steps += 1
        self._usual_idle_passes = max(self._usual_idle_passes, self._idle_passes)
        self._idle_passes = 0
        owned = self._owned() if self._manual else set()
        self._manual = [tensor for tensor in self._manual if id(tensor) not in owned]
        self._state.refresh(update.trained() + self._manual)
        stepped = list(update.optimizers)
        if self._inspector is not None:
            self._inspector.after_step(stepped)
        if self._optimizer_steps <= self._state.optimizer_count // len(stepped):
            names = {id(item.tensor): item.name for item in self._state.items}
            _note_order([names.get(key, "") for key in update.parameters])
        has_gradients = update.frees_gradients
        snapshot = Snapshot(recorder.UPDATE) if has_gradients else training.restart(recorder.UPDATE)
        self.losses.move_to(snapshot)
        if not has_gradients:
            self._state.add_gradients(snapshot)
        optimizers.add_settings(snapshot, stepped[0], update.state_size)
        self._state.add_after_update(snapshot, stepped)
        if update.was_skipped(snapshot):
            training.restart(recorder.UPDATE)
        else:
            self._commit_update(snapshot)

    def end_last_step(self) -> None:
        replaced = self._scope is not None and self._state.follow_variables(self._scope)
        with tensors.unobserved():
            if self.update is not None and self.update.extent is Extent.PASS:
                self.end_update()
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
            training.join(self, *distributed.rank_and_world())

    def _is_time_to_look(self) -> bool:
        """For manual updates beside or after an optimizer's. Walking every graph would be slow."""
        overdue = self._idle_passes - self._usual_idle_passes
        return _is_power_of_two(self.passes) or (overdue > 0 and _is_power_of_two(overdue))

    def _owned(self) -> set[int]:
        held = {id(p) for optimizer in self._state.optimizers() for p in parameters_of(optimizer)}
        return held | {id(parameter) for _, spans in shards.masters() for parameter, _ in spans}

    def _trained_among(self, leaves: list[Any]) -> list[Any]:
        """Leaves out what an optimizer holds, and inputs that only need a gradient for a moment."""
        if any(shards.is_shard(p) for each in self.made_optimizers for p in parameters_of(each)):
            return []  # A backward pass reaches gathered copies, which are freed and never trained.
        has_parameters = any(isinstance(leaf, torch.nn.Parameter) for leaf in leaves)
        if has_parameters or self._optimizer_steps or self.made_optimizers:
            lasting = {key for key, ref in self._candidates.items() if ref() is not None}
            self._candidates = {id(leaf): weakref.ref(leaf) for leaf in leaves}
            if not self._optimizer_steps and self.made_optimizers:
                lasting = set()  # as in the inner loop of adversarial training
            leaves = [t for t in leaves if isinstance(t, torch.nn.Parameter) or id(t) in lasting]
        elif any(isinstance(tensor, torch.nn.Parameter) for tensor in self._manual):
            return []  # A gradient with respect to the inputs of a model.
        owned = self._owned()
        return list({id(leaf): leaf for leaf in leaves if id(leaf) not in owned}.values())

    def _has_changed(self) -> bool:
        # After an update the first tensor tells. A GPU hashes them all, so as to be awaited once.
        parts = [slice(None)] if self._watched[0].is_cuda else [slice(1), slice(1, None)]
        for part in parts:
            now, before = tensors.fingerprints(self._watched[part]), self._as_watched.result()
            if before is None or now != before[part]:
                return True
        return False

    def _before_possible_manual_update(self, leaves: list[Any]) -> None:
        self._join()
        in_place = any(isinstance(leaf, torch.nn.Parameter) for leaf in leaves)
        kept = not set(map(id, self._watched)).isdisjoint(map(id, leaves))
        updated = bool(self._watched) and (self._has_changed() or not (kept or in_place))
        updated = updated and not self._is_excursion()
        self._manual = leaves
        self._watched = []
        self._state.refresh(leaves)
        if updated:
            self._commit_manual_update()
        elif not training.state.has_step_zero:
            self._observe_step_zero()
        self._watched, self._as_watched = leaves, tensors.Fingerprints(leaves)
        # An update that makes new tensors can be followed only through the script's variables.
        self._scope = None if kept or in_place else variables.Scope()
        variables.keep(self._scope)

    def _end_manual_update(self) -> None:
        """Before a model runs, for one who would take its layers' values as the last step's."""
        watched = self._watched
        if not watched or self.update is not None or self._may_be_excursion():
            return
        with tensors.unobserved():
            if (
                all(isinstance(each, torch.nn.Parameter) for each in watched)
                and self._has_changed()
            ):
                self._state.refresh(watched)
                self._commit_manual_update()
                self._as_watched = tensors.Fingerprints(watched)

    def _may_be_excursion(self) -> bool:
        """Before an optimizer's first step, SAM and the like move the weights there and back."""
        has_stepped = self._optimizer_steps or training.state.has_step_zero
        return bool(self.made_optimizers) and not has_stepped

    def _is_excursion(self) -> bool:
        if not self._may_be_excursion():
            return False
        self._excursions += 1
        if self._excursions > _MOST_EXCURSIONS:
            problems.warn(
                f"an optimizer takes no step, so {_MOST_EXCURSIONS} manual updates went uncounted"
            )
        return self._excursions <= _MOST_EXCURSIONS

    def _observe_step_zero(self) -> None:
        snapshot = training.restart(recorder.INITIAL)
        self._state.add_step_zero(snapshot)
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
        if self._inspector is not None:
            self._inspector.after_step([])
        snapshot = Snapshot(recorder.UPDATE)
        self.losses.move_to(snapshot)
        self._state.add_tensors(snapshot, recorder.PARAMETER)
        self._commit_update(snapshot)

    def _commit_update(self, snapshot: Snapshot) -> None:
        self.batches.add_evidence(snapshot)
        self._state.add_finished(snapshot)
        if self._inspector is not None:
            self._inspector.add_update(snapshot)
        training.commit(snapshot)
