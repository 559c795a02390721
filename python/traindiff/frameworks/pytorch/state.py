"""The named training state of a PyTorch process."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes, recorder, training, variables
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import distributed, modules, optimizers, tensors

_DEEPEST_STATE = 16  # only against a container that holds itself


class Item(NamedTuple):
    name: str
    kind: int
    tensor: Any
    bystander: bool
    origin: Any = None


class _Root:
    """An outermost module. Its prefix is fixed when it is first seen, so names stay the same."""

    def __init__(self, module: Any) -> None:
        self.module = weakref.ref(module)
        self.prefix: str | None = None


class State:
    def __init__(self, registry: modules.Registry) -> None:
        self._registry = registry
        self._roots: list[_Root] = []
        self._prefixes = Names()
        self._bare: dict[str, Any] = {}  # weak references to parameters outside any module
        self._bare_variables: dict[str, variables.Variable] = {}
        self._bare_names = Names()
        self._optimizers: list[Any] = []  # weak references
        self._state_size = 0  # of the optimizer that is stepping, before its step
        self._replicas = distributed.Replicas()
        self._trained: set[int] = set()
        self._unchanged = tensors.UnchangedTensors()
        self._steady = tensors.SteadyTensors()
        # Keeps what a function held alive after it returns, for the final state.
        self._held: list[Any] = []
        self.items: list[Item] = []
        self._finished: list[Item] = []
        self._finished_count = 0
        self._tables: list[Any] = []  # the modules' dicts of parameters and buffers
        self._listed: list[int] = []  # and what they held when `items` was made

    def add_optimizer(self, optimizer: Any) -> None:
        self._state_size = len(optimizers.holder_of_state(optimizer).state)
        if not any(known() is optimizer for known in self._optimizers):
            self._optimizers.append(weakref.ref(optimizer))

    def optimizers(self) -> list[Any]:
        return [optimizer for known in self._optimizers if (optimizer := known()) is not None]

    def refresh(self, trained: list[Any], release: bool = True) -> None:
        """Lists the state anew. `trained` are the tensors that the current step updates."""
        if release:
            self._held = []
        now_trained = set(map(id, trained)) or self._trained
        if not (now_trained == self._trained and self._is_as_listed()):
            if self._is_new_model(trained):
                self._finished_count += 1
                self._finished = [item for item in self.items if not item.bystander]
            if release:
                self.items = []
            self._trained = now_trained
            self._list_anew(trained)
        if trained:
            self._replicas.declare(self.items)
        self._optimizers = [known for known in self._optimizers if known() is not None]
        self._held = [root.module() for root in self._roots] + self.optimizers()

    def _is_new_model(self, trained: list[Any]) -> bool:
        if inspection.WANTED or not (trained and self._registry.changed and training.state.steps):
            return False
        return {id(item.tensor) for item in self.items}.isdisjoint(map(id, trained))

    def add_finished(self, snapshot: Snapshot) -> None:
        """A last look at the model of the previous fold or seed, which may not live to the exit."""
        for name, kind, tensor, _, _ in self._finished:
            tensors.add(snapshot, f"finished.{self._finished_count}.{name}", kind, tensor, True)
        self._finished = []

    def _table_contents(self) -> list[int]:
        return [id(tensor) for table in self._tables for _, tensor in table.items()]

    def _is_as_listed(self) -> bool:
        if self._registry.changed or any(root.module() is None for root in self._roots):
            return False
        return not self._bare and self._table_contents() == self._listed

    def _list_anew(self, trained: list[Any]) -> None:
        self._find_roots()
        self._list_items()
        named = {id(item.tensor) for item in self.items}
        unnamed = [tensor for tensor in trained if id(tensor) not in named]
        if unnamed:
            self._name_bare(unnamed)
            self._list_items()

    def _find_roots(self) -> None:
        if not self._registry.changed and all(root.module() is not None for root in self._roots):
            return
        known = {id(root.module()): root for root in self._roots}
        self._roots = [known.get(id(module)) or _Root(module) for module in self._registry.roots()]
        new = [root for root in self._roots if root.prefix is None]
        if new:
            self._name_roots(new, first=not known)

    def _name_roots(self, new: list[_Root], first: bool) -> None:
        """A lone model in training has its state_dict's names; others get a prefix."""
        names: dict[int, str] = {}
        trained = set(self._trained)
        for variable, value in variables.Scope().walk(outermost_first=True):
            if issubclass(type(value), torch.nn.Module):
                names.setdefault(id(modules.unwrapped(value)), variable.name)
            elif issubclass(type(value), torch.optim.Optimizer):
                trained.update(map(id, parameters_of(value)))
        held = [self._parameter_ids(root.module()) & trained for root in new]
        # Several can hold them all, as a scripted module and its original do.
        whole = [root for root, ids in zip(new, held) if ids and ids == set().union(*held)]
        for root in new:
            module = root.module()
            if first and whole and root is whole[-1]:
                root.prefix = ""
            else:
                name = names.get(id(module), type(module).__name__)
                root.prefix = self._prefixes.unique(name) + "."

    @staticmethod
    def _parameter_ids(module: Any) -> set[int]:
        parts = [part for _, part in modules.walk(module, "", set())]
        return {id(parameter) for part in parts for _, parameter in part._parameters.items()}

    def _tensors_of(self, root: _Root) -> Iterator[tuple[str, int, Any, Any]]:
        module = root.module()
        for prefix, part in (
            modules.walk(module, root.prefix or "", set()) if module is not None else ()
        ):
            for kind, table in (
                (recorder.PARAMETER, part._parameters),
                (recorder.BUFFER, part._buffers),
            ):
                self._tables.append(table)
                for name, tensor in table.items():
                    if tensor is not None:
                        yield prefix + name, kind, tensor, self._registry.origin(part, name)

    def _list_items(self) -> None:
        roots = sorted(self._roots, key=lambda root: bool(root.prefix))
        self._tables = []
        groups = [list(self._tensors_of(root)) for root in roots]
        self._listed = self._table_contents()
        live_bare = [(name, ref()) for name, ref in self._bare.items() if ref() is not None]
        groups += [[(name, recorder.PARAMETER, tensor, None)] for name, tensor in live_bare]
        idle = [self._trained.isdisjoint(id(entry[2]) for entry in group) for group in groups]
        names = Names()
        items: dict[int, Item] = {}
        # Trained modules first, so that a shared tensor has its name there.
        for bystander, group in sorted(zip(idle, groups), key=lambda pair: pair[0]):
            for name, kind, tensor, origin in group:
                if id(tensor) not in items:
                    items[id(tensor)] = Item(names.unique(name), kind, tensor, bystander, origin)
        self.items = list(items.values())

    def _name_bare(self, unnamed: list[Any]) -> None:
        """Names tensors after the variables that hold them, whatever order they come in."""
        waiting = {id(tensor): tensor for tensor in unnamed}
        scope = variables.Scope()
        found: dict[int, variables.Variable] = {}
        for variable, value in scope.walk(outermost_first=True):
            if id(value) in waiting:
                found.setdefault(id(value), variable)
            # A loop variable is a poor name: prefer the container that it ran over.
            for member, item in variables.members_of(variable, value):
                if id(item) in waiting:
                    found.setdefault(id(item), member)
        for key, variable in found.items():
            name = variable.name
            replaced = self._bare.get(name)
            if replaced is None or id(replaced()) in self._trained:
                name = self._bare_names.unique(name)
            self._bare[name] = weakref.ref(waiting.pop(key))
            self._bare_variables[name] = variable
        for tensor in sorted(waiting.values(), key=lambda tensor: tuple(tensor.shape)):
            self._bare[self._bare_names.unique("parameter")] = weakref.ref(tensor)
        self._bare = {name: ref for name, ref in self._bare.items() if ref() is not None}

    def follow_variables(self, scope: variables.Scope) -> bool:
        """Takes the tensors that have replaced parameters in their variables. True if any has."""
        replaced = False
        for item in self.items:
            variable = self._bare_variables.get(item.name)
            value = None if variable is None else scope.read(variable)
            if isinstance(value, torch.Tensor) and value is not item.tensor:
                self._bare[item.name] = weakref.ref(value)
                self._trained.add(id(value))
                replaced = True
        return replaced

    def add_tensors(self, snapshot: Snapshot, *kinds: int) -> None:
        if training.is_thinned(snapshot):
            return
        for name, kind, tensor, bystander, origin in self.items:
            if kind not in kinds:
                continue
            if snapshot.phase == recorder.UPDATE and id(tensor) not in self._trained:
                self._unchanged.add(snapshot, name, kind, tensor, bystander)
            elif snapshot.phase != recorder.INITIAL or kind == recorder.PARAMETER:
                tensors.add(snapshot, name, kind, tensor, bystander)
            elif origin == tensors.fingerprint(tensor):
                # A buffer that the first forward pass has changed belongs to step 1.
                tensors.add(snapshot, name, kind, tensor, bystander)

    def add_after_update(self, snapshot: Snapshot, optimizer: Any) -> None:
        """Adds parameters, buffers and the state of one optimizer."""
        optimizers.add_settings(snapshot, optimizer, self._state_size)
        if training.is_thinned(snapshot):
            return

        def describe(part: Snapshot) -> None:
            self.add_tensors(part, recorder.PARAMETER, recorder.BUFFER)
            self.add_optimizer_state(part, [optimizer])

        slots = list(optimizers.holder_of_state(optimizer).state.values())
        values = [value for slot in slots if type(slot) is dict for value in slot.values()]
        # A container can change within, where no identity shows it.
        if set(map(type, slots)) <= {dict} and set(map(type, values)) <= {torch.Tensor, type(None)}:
            self._steady.add(snapshot, [self.items, *values], describe)
        else:
            describe(snapshot)

    def add_gradients(self, snapshot: Snapshot, given: dict[int, Any] | None = None) -> None:
        """`given` holds gradients by their parameter's id, where they are not in `.grad`."""
        if training.is_thinned(snapshot):
            return
        for item in self.items:
            if id(item.tensor) in self._trained:
                if given is not None:
                    gradient = given.get(id(item.tensor))
                else:
                    gradient = item.tensor.grad if item.tensor.is_leaf else None
                if gradient is not None:
                    tensors.add(snapshot, item.name, recorder.GRADIENT, gradient)

    def add_optimizer_state(self, snapshot: Snapshot, stepped: list[Any]) -> None:
        names = Names()
        for optimizer in map(optimizers.holder_of_state, stepped):
            # By id, since hashing and comparing tensors as keys runs Python code.
            slots = {id(key): value for key, value in optimizer.state.items()}
            named = [(item.name, slots.get(id(item.tensor)), item.bystander) for item in self.items]
            named += [(key, slots[id(key)], False) for key in optimizer.state if type(key) is str]
            for owner, value, bystander in named:
                for name, tensor in tensors.within(value, owner, _DEEPEST_STATE):
                    unique = names.unique(name) if len(stepped) > 1 else name
                    tensors.add(snapshot, unique, recorder.OPTIMIZER, tensor, bystander)

    def note_origins(self) -> None:
        made: dict[tuple[str, int], list[str]] = {}
        for item in self.items:
            if item.kind == recorder.PARAMETER and item.origin is not None:
                made.setdefault(item.origin, []).append(item.name)
        for line, names in made.items():
            notes.made(names=names, at=line)


def parameters_of(optimizer: Any) -> list[Any]:
    groups = getattr(optimizer, "param_groups", ())
    return [parameter for group in groups for parameter in group["params"]]
