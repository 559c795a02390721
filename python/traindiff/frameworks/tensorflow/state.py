"""The named training state of a TensorFlow or Keras process."""

from __future__ import annotations

import gc
import re
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from traindiff.core import host_arrays, notes, recorder, training, variables
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot

Named = list[tuple[str, Any]]

_models: dict[int, Any] = {}  # weak references to Keras's layers, oldest first


class Item(NamedTuple):
    name: str
    kind: int
    variable: Any
    bystander: bool


def remember_layer(layer: Any, *_: Any, **__: Any) -> None:
    key = id(layer)
    _models[key] = weakref.ref(layer, lambda _: _models.pop(key, None))


def _is_a(value: Any, module: str, name: str) -> bool:
    kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return kind is not None and issubclass(type(value), kind)


def is_variable(value: Any) -> bool:
    return _is_a(value, "keras", "Variable") or _is_a(value, "tensorflow", "Variable")


def key_of(variable: Any) -> int:
    """The same for a Keras variable and the TensorFlow variable that it wraps."""
    inner = variable._value if _is_a(variable, "keras", "Variable") else None
    return id(inner if _is_a(inner, "tensorflow", "Variable") else variable)


def on_host(value: Any) -> Any:
    """Something that NumPy takes, for a variable or a tensor of any backend."""
    if _is_a(value, "keras", "Variable"):
        value = value.value
    if _is_a(value, "torch", "Tensor"):
        return sys.modules["keras"].ops.convert_to_numpy(value.detach())
    if _is_a(value, "jax", "Array"):
        from traindiff.frameworks.jax import arrays

        return arrays.on_host(value)
    return value.numpy() if hasattr(value, "numpy") else value


def _sublayer_names(layers: list[Any]) -> Iterator[str]:
    """Keras numbers unnamed layers across the process. Here each model starts from the first."""
    counts: dict[str, int] = {}
    for layer in layers:
        stem = re.sub(r"_\d+$", "", layer.name)
        if stem.replace("_", "") != type(layer).__name__.lower().replace("_", ""):
            yield layer.name
            continue
        count = counts[stem] = counts.get(stem, -1) + 1
        yield f"{stem}_{count}" if count else stem


def _variables_of_layer(layer: Any, seen: set[int]) -> Named:
    if id(layer) in seen:
        return []
    seen.add(id(layer))
    own = [*layer._trainable_variables, *layer._non_trainable_variables]
    named = [(re.sub(r"^variable_\d+$", "variable", each.name), each) for each in own]
    named += [("seed_generator", generator.state) for generator in layer._seed_generators]
    for prefix, inner in zip(_sublayer_names(layer._layers), layer._layers):
        named += [(f"{prefix}.{name}", each) for name, each in _variables_of_layer(inner, seen)]
    return named


def _variables_of(holder: Any) -> Named:
    if _is_a(holder, "keras", "Layer"):
        return _variables_of_layer(holder, set())
    if is_variable(holder):
        return [("", holder)]
    if _is_a(holder, "tensorflow.random", "Generator"):
        return [("seed_generator", holder.state)]
    found = holder._flatten(predicate=is_variable, with_path=True)
    return [(".".join(map(str, path)), variable) for path, variable in found]


def _holds_variables(value: Any) -> bool:
    kinds = (("keras", "Layer"), ("tensorflow", "Module"), ("tensorflow.random", "Generator"))
    is_legacy_metric = any(base.__name__ == "Metric" for base in type(value).__mro__)
    return is_variable(value) or (any(_is_a(value, *k) for k in kinds) and not is_legacy_metric)


def _outermost_layers() -> list[Any]:
    live = [ref() for ref in list(_models.values())]
    layers = [layer for layer in live if hasattr(layer, "_layers")]
    inner = {id(child) for layer in layers for child in layer._layers}
    return [layer for layer in layers if id(layer) not in inner]


def _kind_of(name: str, variable: Any, is_trained: bool) -> int:
    if name.rpartition(".")[2].startswith("seed_generator"):
        return recorder.GENERATOR
    return recorder.PARAMETER if is_trained or variable.trainable else recorder.BUFFER


class State:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.optimizers: list[Any] = []
        # Keras on JAX empties its variables while `fit` runs, and passes their values around.
        self.values_in_flight: dict[int, Any] = {}
        self.owned: set[int] = set()  # the keys of the variables that an optimizer has updated
        self._trained: dict[int, Any] = {}
        self._names: dict[int, str] = {}  # a variable keeps its first name
        self._unique = Names()
        self._holders: dict[int, tuple[str, Any]] = {}  # with their prefixes
        self._named: dict[int, Any] = {}  # keeps the keys of `_names` from being used again

    def add_optimizer(self, optimizer: Any) -> None:
        if all(known is not optimizer for known in self.optimizers):
            self.optimizers.append(optimizer)

    def train(self, trained: Iterable[Any]) -> None:
        """Says which variables a step updates."""
        new = {key: each for each in trained if (key := key_of(each)) not in self._trained}
        if new:
            self._let_go()
            self._trained.update(new)
            self.list_anew()

    def _let_go(self) -> None:
        """Models are held for the final state, but those of an earlier fold must be freed."""
        if not self._trained:
            return
        prefixes = {key: prefix for key, (prefix, _) in self._holders.items()}
        holders = weakref.WeakValueDictionary({k: it for k, (_, it) in self._holders.items()})
        trained = weakref.WeakValueDictionary(self._trained)
        named = weakref.WeakValueDictionary(self._named)
        optimizers = weakref.WeakValueDictionary(enumerate(self.optimizers))
        self.items, self.optimizers, self._holders, self._trained, self._named = [], [], {}, {}, {}
        gc.collect()
        self._holders = {key: (prefixes[key], holder) for key, holder in holders.items()}
        self._trained, self._named = dict(trained), dict(named)
        self._names = {key: self._names[key] for key in self._named}
        self.optimizers = list(optimizers.values())
        self.owned &= self._trained.keys()

    def list_anew(self) -> None:
        self._find_holders()
        groups = [(prefix, _variables_of(holder)) for prefix, holder in self._holders.values()]
        groups += [(each.name.partition(":")[0], [("", each)]) for each in self._trained.values()]
        idle = [self._trained.keys().isdisjoint(key_of(v) for _, v in named) for _, named in groups]
        items: dict[int, Item] = {}
        # Trained models first, so that a shared variable has its name there.
        for bystander, (prefix, named) in sorted(zip(idle, groups), key=lambda pair: pair[0]):
            for name, variable in named:
                key = key_of(variable)
                if key not in self._names:
                    self._names[key] = self._unique.unique(f"{prefix}.{name}".strip("."))
                    self._named[key] = variable
                kind = _kind_of(self._names[key], variable, key in self._trained)
                items.setdefault(key, Item(self._names[key], kind, variable, bystander))
        self.items = list(items.values())

    def _find_holders(self) -> None:
        """A lone model in training has no prefix; others are named after the script's variables."""
        found = {
            id(value): (variable.name, value)
            for variable, value in variables.Scope().walk(outermost_first=True)
            if _holds_variables(value)
        }
        for layer in _outermost_layers():
            found.setdefault(id(layer), (type(layer).__name__, layer))
        held = {key: {key_of(v) for _, v in _variables_of(it)} for key, (_, it) in found.items()}
        may_be_lone = not self._holders
        for key in sorted(found, key=lambda key: -len(held[key])):
            name, holder = found[key]
            if may_be_lone and not is_variable(holder) and held[key] >= self._trained.keys():
                name, may_be_lone = "", False
            if held[key]:
                self._holders.setdefault(key, (name, holder))

    def name_of(self, variable: Any) -> str:
        return self._names[key_of(variable)]

    def value_of(self, variable: Any) -> Any:
        return on_host(self.values_in_flight.get(id(variable), variable))

    def add_variables(self, snapshot: Snapshot, *kinds: int) -> None:
        is_thinned = training.is_thinned(snapshot)
        for name, kind, variable, bystander in self.items:
            if kind in kinds and (kind == recorder.GENERATOR or not is_thinned):
                self._add(snapshot, name, kind, variable, bystander)

    def _add(self, snapshot: Snapshot, name: str, kind: int, variable: Any, idle: bool) -> None:
        if getattr(variable, "_value", True) is not None or id(variable) in self.values_in_flight:
            host_arrays.add(snapshot, name, kind, self.value_of(variable), idle)
        elif not idle:
            notes.skipped(f"{name}, which Keras had emptied before it could be read")

    def add_optimizer_state(self, snapshot: Snapshot) -> None:
        if training.is_thinned(snapshot):
            return
        names = Names()
        for optimizer in self.optimizers:
            for name, variable in self._slots_of(optimizer):
                self._add(snapshot, names.unique(name), recorder.OPTIMIZER, variable, False)

    def _slots_of(self, optimizer: Any) -> Iterator[tuple[str, Any]]:
        """Keras calls a slot after its variable's path, with "_" for "/"."""
        inner = inner_optimizer(optimizer)
        owners = {
            re.sub("[/:]", "_", getattr(each, "path", each.name)): self._names.get(key_of(each))
            for each in inner._trainable_variables
        }
        for slot in optimizer.variables:
            if slot is inner._learning_rate or slot is optimizer._learning_rate:
                continue  # a setting
            owner = slot.name
            while owner and not owners.get(owner):
                owner = owner.rpartition("_")[0]
            yield f"{owners[owner]}.{slot.name[len(owner) + 1 :]}" if owner else slot.name, slot

    def add_settings(self, snapshot: Snapshot, optimizer: Any) -> None:
        rate = inner_optimizer(optimizer)._learning_rate
        if is_variable(rate):  # A schedule follows the count of iterations, which is state.
            training.add_settings(snapshot, {"lr": self.value_of(rate)})


def inner_optimizer(optimizer: Any) -> Any:
    """What a LossScaleOptimizer wraps."""
    return getattr(optimizer, "inner_optimizer", optimizer)
