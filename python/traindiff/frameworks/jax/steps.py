"""Turns JAX's differentiating calls into recorded steps.

An update may happen inside such a call or after it. Either way its result is what the next call
is given, so a step is committed when the next call begins, before any argument is donated.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np

from traindiff.core import inspection, notes, recorder, training, variables
from traindiff.core.naming import loss_name
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.jax import arrays, distributed, state, trees
from traindiff.frameworks.jax.calls import Call
from traindiff.frameworks.jax.inspecting.inspector import Inspector
from traindiff.frameworks.jax.trees import Item, Shapes

_SMALL_STATE = 256 << 10  # bytes of parameters


class _Begun(NamedTuple):
    """It keeps none of the call's arguments alive, since the script may need their memory."""

    call: Call
    arguments: dict[str, trees.Remembered]
    replacements: dict[str, state.Replacement]
    scope: variables.Scope
    surroundings: state.Surroundings
    ghosts: list[Item]
    fingerprints: set[int | None]  # of the parameters that are NumPy's, which can change
    evidence: arrays.Evidence
    uses_objects: bool

    @property
    def state(self) -> list[Item]:
        return [item._replace(array=item.array.revived()) for item in self.ghosts]

    def has_all(self, current: list[Item]) -> bool:
        """Whether these parameters are still those that the call was given."""
        given = {id(array) for array in _parameters(self.state)}
        return all(
            arrays.fingerprint(a) in self.fingerprints
            if isinstance(a, np.ndarray)
            else id(a) in given
            for a in _parameters(current)
            if type(a) is not trees.Ghost
        )


def _parameters(items: list[Item]) -> list[Any]:
    return [item.array for item in items if item.kind == recorder.PARAMETER]


def _state_only(items: list[Item]) -> list[Item]:
    return [item for item in items if item.kind > recorder.BATCH]


class Steps(training.Trainer):
    def __init__(self) -> None:
        self._last: _Begun | None = None
        self._differentiated: list[Shapes] = []
        self._surroundings: dict[Any, state.Surroundings] = {}
        self._losses: list[Any] = []
        self._rescued: dict[int, Any] = {}  # host copies of losses that were then donated
        self._read_early: set[int] = set()  # other results that were
        self._reader = arrays.Reader()
        self._recorded_results: list[Item] = []  # of the last call of all
        self._final: list[Item] | None = None
        self._replicas = distributed.Replicas()
        self.inspector = Inspector() if inspection.WANTED else None

    @property
    def uncommitted_steps(self) -> int:
        return int(self._last is not None and self._last.call.result is not None)

    def begin(self, call: Call) -> None:
        arguments = call.arguments()
        if trees.is_traced(arguments):
            return
        call.is_step = True
        self._differentiated += [
            s for s in call.facts.differentiated if s not in self._differentiated
        ]
        last = self._last
        given = trees.ids(arguments)
        carried = trees.ids(last.call.result) & given if last else set()
        touched = {name: it for name, it in arguments.items() if carried.isdisjoint(trees.ids(it))}
        remade = state.remade(touched, last.call.result) if last else set()
        remembered = {name: trees.Remembered(value) for name, value in arguments.items()}
        inputs = state.classify(arguments, self._differentiated, carried | remade)
        if not self._read_early.isdisjoint(given):  # They were state, and no gradients.
            self._read_early -= given
            training.restart(recorder.UPDATE)

        scope = variables.Scope()
        surroundings = self._surroundings.get(scope.call_site)
        if surroundings is None or (
            last and last.uses_objects and not surroundings.objects.are_among(given)
        ):
            surroundings = state.Surroundings(scope, arguments, inputs)
            self._surroundings[scope.call_site] = surroundings
        uses_objects = surroundings.objects.are_among(given)
        if uses_objects:
            current = _state_only(surroundings.objects.items())
        else:
            current = _state_only(inputs) + surroundings.optimizer_state(scope)
        if last is None and self.inspector is not None:
            self.inspector.start(current if uses_objects else inputs)
        parameters = _parameters(current)

        processes = jax.process_count()
        training.join(self, *((jax.process_index(), processes) if processes > 1 else (None, 0)))
        self._replicas.declare(current)
        is_updated = last is not None and not (parameters and last.has_all(current))
        if last is None:
            snapshot = Snapshot(recorder.INITIAL)
            self._reader.add(snapshot, current)
            training.commit(snapshot)
        elif last.call.result is not None:
            last.call.facts.returns_state |= not carried.isdisjoint(map(id, parameters))
            self._end_call(last, current, carried, is_updated)
        if self.inspector is not None:
            self.inspector.on_inputs(inputs, current)
        evidence = [item for item in inputs if item.kind <= recorder.BATCH]
        state_ids = {id(item.array) for item in current}
        held = {name: it for name, it in arguments.items() if state_ids & trees.ids(it)}
        if (
            last is not None
            and training.state.steps
            and sum(each.nbytes for each in parameters) > _SMALL_STATE
        ):
            scope, surroundings = self._lasting(last, scope, surroundings, held)
        replacements = {
            name: state.Replacement(remembered[name], scope, holder)
            for name in held
            if (holder := surroundings.holders.get(name))
        }
        self._last = _Begun(
            call,
            remembered,
            replacements,
            scope,
            surroundings,
            [item._replace(array=trees.Ghost(item.array)) for item in current],
            {arrays.fingerprint(each) for each in parameters if isinstance(each, np.ndarray)},
            arrays.Evidence(evidence, trees.ids(call.donated())),
            uses_objects,
        )
        self._final = current if training.state.stop_wanted else None
        variables.keep(scope)

    def _lasting(
        self,
        last: _Begun,
        scope: variables.Scope,
        surroundings: state.Surroundings,
        held: dict[str, Any],
    ) -> tuple[variables.Scope, state.Surroundings]:
        """A function that is called for each step would keep its gradients and old state in its
        frame. That is let go, if the variables of its callers are seen to follow the training."""
        outer = scope.shared_with(last.scope)
        if outer is scope:
            return scope, surroundings
        moved = surroundings.moved(scope, outer, held)
        return (scope, surroundings) if moved is None else (outer, moved)

    def before_donation(self, donated: list[Any]) -> None:
        """Gradients that go to a separate update function would be gone before they are read."""
        last = self._last
        if last is None or last.call.result is None or trees.is_traced(donated):
            return
        returned = trees.ids(last.call.result)
        if not (going := returned & trees.ids(donated)):
            return
        results = state.results(last.call, last.state, returned - going)
        results = [item for item in results if not arrays.is_deleted(item.array)]
        losses = [item.array for item in results if item.kind == recorder.LOSS]
        self._rescued |= {id(loss): arrays.on_host(loss).copy() for loss in losses}
        self._read_early |= going
        if self.inspector is None:
            self._reader.add(
                Snapshot(recorder.UPDATE), [i for i in results if i.kind != recorder.LOSS]
            )

    def _end_call(
        self, last: _Begun, current: list[Item], carried: set[int], updated: bool
    ) -> list[Item]:
        """Returns what the call has returned beside the state."""
        results = [
            item._replace(array=self._rescued.get(id(item.array), item.array))
            for item in state.results(last.call, last.state, carried)
            if id(item.array) in self._rescued or id(item.array) not in self._read_early
        ]
        self._rescued, self._read_early = {}, set()
        self._losses += [item.array for item in results if item.kind == recorder.LOSS]
        self._losses = training.bounded(self._losses)
        if not updated:
            training.restart(recorder.UPDATE)
            return results
        values, self._losses = arrays.side_by_side(self._losses), []
        losses = [Item(loss_name(i), recorder.LOSS, loss) for i, loss in enumerate(values)]
        if self.inspector is not None:
            self.inspector.after_update(current)
        snapshot = Snapshot(recorder.UPDATE)
        last.evidence.add_to(snapshot)
        items = losses + [item for item in results if item.kind != recorder.LOSS] + current
        if self.inspector is not None:
            inspected = self.inspector.items_of_update()
            kinds = {item.kind for item in inspected}
            items = [item for item in items if item.kind not in kinds] + inspected
        self._reader.add(snapshot, items)
        training.commit(snapshot)
        return results

    def _successors(self, last: _Begun) -> tuple[dict[str, Any], dict[str, Any]]:
        """The last call's arguments as the next would have got them, and as they are at exit."""
        unused = state.parts_of(last.call.result)
        state_names = {item.name for item in last.ghosts}
        after_step, at_exit = {}, {}
        for name, value in last.arguments.items():
            if state_names.isdisjoint(leaf.name for leaf in trees.leaves(name, value)):
                continue
            replacement = last.replacements.get(name)
            held = None if replacement is None else replacement.value()
            is_newer = held is not None
            position = next(
                (i for i, part in enumerate(unused) if state.same_structure(part, value)), None
            )
            facts = last.call.facts
            is_returned = facts.returns_state or not (
                is_newer or facts.is_gradient or training.state.steps
            )
            if position is not None and is_returned:
                after_step[name] = unused.pop(position)
            else:
                after_step[name] = held if is_newer else value
            at_exit[name] = held if is_newer else after_step[name]
        return after_step, at_exit

    def end_last_step(self) -> None:
        last = self._last
        if last is None or last.call.result is None:
            return
        returned = trees.ids(last.call.result)
        if last.uses_objects:
            current = self._final = _state_only(last.surroundings.objects.items())
        else:
            optimizer = last.surroundings.optimizer_state(last.scope)
            current, self._final = (
                _state_only(state.classify(arguments, self._differentiated, trees.ids(arguments)))
                + optimizer
                for arguments in self._successors(last)
            )
        carried = {id(item.array) for item in current} & returned
        # With no update in sight after the last gradient, the gradient stands for it.
        is_updated = bool(training.state.steps) or not (
            _parameters(last.ghosts) and last.has_all(current)
        )
        self._recorded_results = self._end_call(last, current, carried, is_updated)
        self._final += [item for item in self._recorded_results if item.kind == recorder.PARAMETER]

    def add_final_state(self, snapshot: Snapshot) -> None:
        last = self._last
        if last is None:
            return
        final = self._final if self._final is not None else last.state
        known = final + self._recorded_results
        others = state.bystanders(
            last.scope, self._differentiated, trees.ids(last.call.result), known
        )
        self._reader.add(snapshot, final + others)
        if jax.default_backend() == "gpu":
            version = getattr(jax.devices()[0].client, "platform_version", "")
            notes.device(name="rocm" if "rocm" in version.lower() else "cuda")
