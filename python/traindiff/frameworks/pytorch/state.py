"""The named training state of a PyTorch process."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes, recorder, training, variables
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import distributed, modules, optimizers, shards, steady, tensors
from traindiff.frameworks.pytorch.optimizers import parameters_of

_STEADY_TYPES = {torch.Tensor, type(None), int, float}
GATHERED = ".gathered"
LARGE_TENSOR = 1 << 19  # elements
_DEEPEST_STATE = 16  # only against a container that holds itself


class Item(NamedTuple):
    name: str
    kind: int
    tensor: Any
    bystander: bool
    origin: Any = None
    shares: shards.Shares | None = None  # of a flat tensor, which is recorded by these

    def parts(self, tensor: Any, suffix: str = "") -> Iterable[tuple[str, Any]]:
        """The names and values to record for the tensor's own value, gradient or state."""
        if self.shares is None:
            return ((self.name + suffix, tensor),)
        if tensor.dim() == 0:  # such as a count of steps
            return [(name + suffix, tensor) for name, span in self.shares if span.size]
        if tensor.numel() == shards.flat_of(self.tensor).numel():
            return shards.split(tensor, self.shares, suffix)
        return ((self.name + suffix, tensor),)

    def values(self) -> Iterable[tuple[str, Any]]:
        if self.shares is None:
            return ((self.name, self.tensor),)
        suffix = ".master" if self.kind == recorder.OPTIMIZER else ""
        return shards.split(shards.flat_of(self.tensor), self.shares, suffix)


def _withhold_if_large(name: str, state: Any, item: Item) -> None:
    """Adam's would double what a comparison stores, and the updates show what is in it."""
    if state.numel() >= LARGE_TENSOR and (item.shares or state.shape == item.tensor.shape):
        own = getattr(state, "_local_tensor", state)
        if tensors.is_plain(own):
            tensor_id = recorder.declare(
                name, recorder.OPTIMIZER, own.dtype, own.shape, item.bystander
            )
            inspection.mark_frozen(tensor_id)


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
        self._shards: weakref.WeakValueDictionary[tuple[int, str], Any] = (
            weakref.WeakValueDictionary()
        )
        # With the ids of all that each has updated, since some swap their groups at every call.
        self._optimizers: weakref.WeakKeyDictionary[Any, set[int]] = weakref.WeakKeyDictionary()
        self._replicas = distributed.Replicas()
        self._trained: set[int] = set()
        self._unchanged = tensors.UnchangedTensors()
        self.ids = steady.Ids()
        self._steady = steady.SteadyTensors()
        self._gradients = steady.RenewedTensors()
        self._listing = object()  # another for each list of `items`
        self._with_gradients: list[Any] = []  # the trained leaves, in the order of `items`
        # Keeps what a function held alive after it returns, for the final state.
        self._held: list[Any] = []
        self.items: list[Item] = []
        self._places: dict[int, int] = {}  # in `items`, by the tensor's id
        self._finished: list[Item] = []
        self._finished_count = 0
        self._tables: list[Any] = []  # the modules' dicts of parameters and buffers
        self._listed: list[Any] = []  # and what they held when `items` was made

    def add_optimizer(self, optimizer: Any, parameters: list[Any]) -> None:
        self._optimizers.setdefault(optimizer, set()).update(self.ids.of(parameters))

    def optimizers(self) -> list[Any]:
        return list(self._optimizers)

    @property
    def optimizer_count(self) -> int:
        return len(self._optimizers)

    def module_names(self) -> dict[int, str]:
        """By id, as in the names of their tensors."""
        roots = sorted(self._roots, key=lambda root: bool(root.prefix))
        seen: set[int] = set()
        return {
            id(part): prefix.removesuffix(".")
            for root in roots
            if (module := root.module()) is not None
            for prefix, part in modules.walk(module, root.prefix or "", seen)
        }

    def names_of(self, parameters: list[Any]) -> list[str]:
        items = [self.items[self._places[id(p)]] for p in parameters if id(p) in self._places]
        return [name for item in items for name, _ in item.shares or ((item.name, None),)]

    def has_shards(self) -> bool:
        return bool(self._shards) or any(item.shares is not None for item in self.items)

    def knows(self, updated: list[Any]) -> bool:
        return all(id(tensor) in self._places for tensor in updated)

    def refresh(self, trained: list[Any], release: bool = True) -> None:
        """Lists the state anew. `trained` are the tensors that the current step updates."""
        if release:
            self._held = []
        now_trained = set(self.ids.of(trained)) or self._trained
        if not (now_trained == self._trained and self._is_as_listed()):
            if self._is_new_model(trained):
                self._finished_count += 1
                self._finished = [item for item in self.items if not item.bystander]
            if release:
                self.items, self._places, self._with_gradients, self._listed = [], {}, [], []
            self._trained = now_trained
            self._list_anew(trained)
        if trained:
            self._replicas.declare(self.items)
        references = [root.module for root in self._roots] + self._optimizers.keyrefs()
        self._held = [reference() for reference in references]

    def _is_new_model(self, trained: list[Any]) -> bool:
        if inspection.WANTED or not (trained and self._registry.changed and training.state.steps):
            return False
        return self._places.keys().isdisjoint(map(id, trained))

    def add_finished(self, snapshot: Snapshot) -> None:
        """A last look at the model of the previous fold or seed, which may not live to the exit."""
        for item in self._finished:
            for name, tensor in item.values():
                tensors.add(
                    snapshot, f"finished.{self._finished_count}.{name}", item.kind, tensor, True
                )
        self._finished = []

    def _table_contents(self) -> list[Any]:
        return [*chain.from_iterable(map(methodcaller("values"), filter(None, self._tables)))]

    def _is_as_listed(self) -> bool:
        if self._registry.changed or any(root.module() is None for root in self._roots):
            return False
        return not self._bare and steady.are_same(self._table_contents(), self._listed)

    def _list_anew(self, trained: list[Any]) -> None:
        self._find_roots()
        self._list_items()
        unnamed = [t for t in trained if id(t) not in self._places and not shards.is_master(t)]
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
                    if tensor is None:
                        continue
                    origin = self._registry.origin(part, name)
                    if shards.is_shard(tensor):
                        self._shards[id(part), name] = tensor
                    elif (shard := self._shards.get((id(part), name))) is not None:
                        yield prefix + name, kind, shard, origin
                        name += GATHERED
                    yield prefix + name, kind, tensor, origin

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
                if id(tensor) in items and inspection.WANTED and kind == recorder.PARAMETER:
                    if not (bystander or name.endswith(GATHERED)):
                        notes.tied(name=items[id(tensor)].name, alias=name)
                elif id(tensor) not in items:
                    name = names.unique(name)
                    shares = shards.shares_in(name, tensor)
                    items[id(tensor)] = Item(name, kind, tensor, bystander, origin, shares)
        for master, spans in shards.masters():
            owners = [(items[id(each)], span) for each, span in spans if id(each) in items]
            if owners and id(master) not in items:
                first, shares = owners[0][0], tuple((owner.name, span) for owner, span in owners)
                name = names.unique(f"{first.name}.master")
                items[id(master)] = Item(
                    name, recorder.OPTIMIZER, master, first.bystander, None, shares
                )
        self.items, self._listing = list(items.values()), object()
        self._places = {key: place for place, key in enumerate(items)}
        trained = (item.tensor for key, item in items.items() if key in self._trained)
        self._with_gradients = [tensor for tensor in trained if tensor.is_leaf]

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
            if replaced is None or self._is_in_training(replaced()):
                name = self._bare_names.unique(name)
            self._bare[name] = weakref.ref(waiting.pop(key))
            self._bare_variables[name] = variable
        for tensor in sorted(waiting.values(), key=lambda tensor: tuple(tensor.shape)):
            self._bare[self._bare_names.unique("parameter")] = weakref.ref(tensor)
        self._bare = {name: ref for name, ref in self._bare.items() if ref() is not None}

    def _is_in_training(self, tensor: Any) -> bool:
        return any(id(tensor) in ids for ids in (self._trained, *self._optimizers.values()))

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
        for item in self.items:
            if item.kind in kinds:
                self._add_item(snapshot, item)

    def _add_item(self, snapshot: Snapshot, item: Item) -> None:
        _, kind, owner, bystander, _, shares = item
        snapshot.is_in_place &= shares is None
        for name, tensor in item.values():
            if snapshot.phase == recorder.UPDATE and id(owner) not in self._trained:
                self._unchanged.add(snapshot, name, kind, tensor, bystander, owner)
                continue
            if inspection.WANTED and kind == recorder.PARAMETER and not owner.requires_grad:
                tensors.mark_if_frozen(name, kind, tensor, bystander)
            tensors.add(snapshot, name, kind, tensor, bystander)
        if snapshot.phase == recorder.FINAL and (whole := shards.gathered_copy(owner)) is not None:
            tensors.add(snapshot, item.name + GATHERED, kind, whole, bystander)

    def add_step_zero(self, snapshot: Snapshot) -> None:
        """A buffer that the first forward pass has changed belongs to step 1."""
        now = {
            id(item.tensor): tensors.due_fingerprint([item.tensor])
            for item in self.items
            if item.kind == recorder.BUFFER and callable(item.origin)
        }
        for item in self.items:
            due = now.get(id(item.tensor))
            if item.kind == recorder.PARAMETER or (due is not None and due() == item.origin()):
                self._add_item(snapshot, item)

    def add_after_update(self, snapshot: Snapshot, stepped: list[Any]) -> None:
        """Adds parameters, buffers and the state of these optimizers."""
        if training.is_thinned(snapshot):
            return

        def describe(part: Snapshot) -> None:
            self.add_tensors(part, recorder.PARAMETER, recorder.BUFFER)
            self.add_optimizer_state(part, stepped)

        slots = [
            *chain.from_iterable(optimizers.holder_of_state(o).state.values() for o in stepped)
        ]
        # A container can change within, where no identity shows it.
        if not set(map(type, slots)) <= {dict}:
            return describe(snapshot)
        values = [*chain.from_iterable(map(dict.values, slots))]
        kinds = set(map(type, values))
        if not kinds <= _STEADY_TYPES:
            return describe(snapshot)
        if kinds != {torch.Tensor}:
            values = [value for value in values if type(value) is torch.Tensor]
        self._steady.add(snapshot, [self.items, *values], describe)

    def add_gradients(self, snapshot: Snapshot, given: dict[int, Any] | None = None) -> None:
        """`given` holds gradients by their parameter's id, where they are not in `.grad`."""
        if training.is_thinned(snapshot):
            return
        if given is not None:
            return self._add_given_gradients(snapshot, given)
        leaves = self._with_gradients
        gradients = list(map(attrgetter("grad"), leaves))

        def describe(part: Snapshot) -> None:
            self._add_given_gradients(part, dict(zip(map(id, leaves), gradients)))

        self._gradients.add(snapshot, self._listing, gradients, describe)

    def _add_given_gradients(self, snapshot: Snapshot, given: dict[int, Any]) -> None:
        seen = set()  # A parameter and its master can both have one.
        for place in sorted(self._places[key] for key in given if key in self._places):
            item = self.items[place]
            gradient = given[id(item.tensor)]
            for name, part in item.parts(gradient) if gradient is not None else ():
                if name not in seen:
                    seen.add(name)
                    tensors.add(snapshot, name, recorder.GRADIENT, part)

    def add_optimizer_state(self, snapshot: Snapshot, stepped: list[Any]) -> None:
        for item in self.items:
            is_due = snapshot.phase == recorder.FINAL or id(item.tensor) in self._trained
            if item.kind == recorder.OPTIMIZER and is_due:
                self._add_item(snapshot, item)
        for name, part, item in self.optimizer_state(stepped):
            snapshot.is_in_place &= item.shares is None
            if inspection.WANTED and item.tensor is not None:
                _withhold_if_large(name, part, item)
            tensors.add(snapshot, name, recorder.OPTIMIZER, part, item.bystander)

    def optimizer_state(self, stepped: list[Any]) -> Iterator[tuple[str, Any, Item]]:
        """With the item of the parameter that each tensor is for."""
        names = Names()
        for optimizer in map(optimizers.holder_of_state, stepped):
            for item, value in self._slots_of(optimizer):
                for suffix, tensor in tensors.within(value, "", _DEEPEST_STATE):
                    for name, part in item.parts(tensor, suffix):
                        yield names.unique(name) if len(stepped) > 1 else name, part, item

    def _slots_of(self, optimizer: Any) -> list[tuple[Item, Any]]:
        # By id, since hashing and comparing tensors as keys runs Python code.
        slots = list(optimizer.state.items())
        placed = {self._places[id(key)]: value for key, value in slots if id(key) in self._places}
        shared = [
            (Item(key, recorder.OPTIMIZER, None, False), it)
            for key, it in slots
            if type(key) is str
        ]
        return [(self.items[place], placed[place]) for place in sorted(placed)] + shared

    def note_origins(self) -> None:
        made: dict[tuple[str, int], list[str]] = {}
        for item in self.items:
            if item.kind == recorder.PARAMETER and item.origin is not None:
                made.setdefault(item.origin, []).append(item.name)
        for line, names in made.items():
            notes.made(names=names, at=line)
