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
from traindiff.frameworks.jax import distributed, state, trees
from traindiff.frameworks.jax.calls import Call
from traindiff.frameworks.jax.inspector import Inspector
from traindiff.frameworks.jax.trees import Item, Shapes


class _Begun(NamedTuple):
    call: Call
    scope: variables.Scope
    surroundings: state.Surroundings
    state: list[Item]
    parameters: set[int]
    evidence: dict[tuple[str, int], int]
    uses_objects: bool


def _versions(items: list[Item]) -> set[int]:
    """JAX's arrays never change; NumPy's can."""
    arrays = [item.array for item in items if item.kind == recorder.PARAMETER]
    return {trees.fingerprint(a) if isinstance(a, np.ndarray) else id(a) for a in arrays}


def _ids(tree: Any) -> set[int]:
    return {id(leaf) for leaf in jax.tree_util.tree_leaves(tree) if trees.is_array(leaf)}


def _state_only(items: list[Item]) -> list[Item]:
    return [item for item in items if item.kind > recorder.BATCH]


class Steps(training.Trainer):
    def __init__(self) -> None:
        self._last: _Begun | None = None
        self._differentiated: list[Shapes] = []
        self._surroundings: dict[Any, state.Surroundings] = {}
        self._losses: list[Any] = []
        self._rescued: dict[int, Any] = {}  # host copies of results that were then donated
        self._recorded_results: list[Item] = []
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
        given = _ids(arguments)
        carried = _ids(last.call.result) & given if last else set()
        touched = {name: it for name, it in arguments.items() if carried.isdisjoint(_ids(it))}
        remade = state.remade(touched, last.call.result) if last else set()
        inputs = state.classify(arguments, self._differentiated, carried | remade)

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
        parameters = _versions(current)

        training.join(self, jax.process_index() if jax.process_count() > 1 else None)
        self._replicas.declare(current)
        if last is None:
            snapshot = Snapshot(recorder.INITIAL)
            trees.add(snapshot, current)
            training.commit(snapshot)
        elif last.call.result is not None:
            last.call.facts.returns_state |= not carried.isdisjoint(parameters)
            self._end_call(
                last, current, carried, updated=not parameters or not parameters <= last.parameters
            )
        if self.inspector is not None:
            self.inspector.on_inputs(inputs)
        evidence = {
            (item.name, item.kind): trees.fingerprint(item.array)
            for item in inputs
            if item.kind <= recorder.BATCH
        }
        self._last = _Begun(call, scope, surroundings, current, parameters, evidence, uses_objects)
        self._final = current if training.state.stop_wanted else None
        variables.keep(scope)

    def before_donation(self, arguments: Any) -> None:
        """Gradients that go to a separate update function would be gone before they are read."""
        if self._last is not None and not trees.is_traced(arguments):
            returned = _ids(self._last.call.result)
            for leaf in jax.tree_util.tree_leaves(arguments):
                if id(leaf) in returned and not trees.is_deleted(leaf):
                    self._rescued[id(leaf)] = trees.on_host(leaf).copy()

    def _end_call(
        self, last: _Begun, current: list[Item], carried: set[int], updated: bool
    ) -> None:
        results = self._recorded_results = state.results(last.call, last.state, carried)
        results = [
            item._replace(array=self._rescued.get(id(item.array), item.array)) for item in results
        ]
        self._rescued = {}
        self._losses += [item.array for item in results if item.kind == recorder.LOSS]
        self._losses = training.bounded(self._losses)
        if not updated:
            return
        losses = [Item(loss_name(i), recorder.LOSS, loss) for i, loss in enumerate(self._losses)]
        self._losses = []
        snapshot = Snapshot(recorder.UPDATE)
        for (name, kind), fingerprint in last.evidence.items():
            snapshot.add_evidence(name, kind, fingerprint)
        items = losses + [item for item in results if item.kind != recorder.LOSS] + current
        if self.inspector is not None:
            inspected = self.inspector.items_of_update(last.state)
            kinds = {item.kind for item in inspected}
            items = [item for item in items if item.kind not in kinds] + inspected
        trees.add(snapshot, items)
        training.commit(snapshot)

    def _successors(self, last: _Begun) -> tuple[dict[str, Any], dict[str, Any]]:
        """The last call's arguments as the next would have got them, and as they are at exit."""
        unused = state.parts_of(last.call.result)
        state_ids = {id(item.array) for item in last.state}
        after_step, at_exit = {}, {}
        for name, value in last.call.arguments().items():
            if state_ids.isdisjoint(_ids(value)):
                continue
            holder = last.surroundings.holders.get(name)
            held = None if holder is None else last.scope.read(holder)
            is_newer = held is not value and state.same_structure(held, value)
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
        returned = _ids(last.call.result)
        if last.uses_objects:
            current = self._final = _state_only(last.surroundings.objects.items())
        else:
            optimizer = last.surroundings.optimizer_state(last.scope)
            current, self._final = (
                _state_only(state.classify(arguments, self._differentiated, _ids(arguments)))
                + optimizer
                for arguments in self._successors(last)
            )
        carried = {id(item.array) for item in current} & returned
        # With no update in sight after the last gradient, the gradient stands for it.
        self._end_call(
            last,
            current,
            carried,
            updated=bool(training.state.steps)
            or _versions(current) != last.parameters
            or not last.parameters,
        )
        self._final += [item for item in self._recorded_results if item.kind == recorder.PARAMETER]

    def add_final_state(self, snapshot: Snapshot) -> None:
        last = self._last
        if last is None:
            return
        final = self._final if self._final is not None else last.state
        known = final + self._recorded_results
        others = state.bystanders(last.scope, self._differentiated, _ids(last.call.result), known)
        trees.add(snapshot, final + others)
        if jax.default_backend() == "gpu":
            notes.device(name="cuda")
