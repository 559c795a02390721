"""Tells the training state from the other arguments, results and variables of a JAX script."""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Container, Iterator
from typing import Any

import jax

from traindiff.core import recorder, training, variables
from traindiff.core.naming import Names
from traindiff.frameworks.jax import nnx, trees
from traindiff.frameworks.jax.calls import Call
from traindiff.frameworks.jax.trees import Item, Leaf, Shapes

_LARGEST_CONTAINER = 10_000


def classify(
    arguments: dict[str, Any], differentiated: list[Shapes], carried: set[int]
) -> list[Item]:
    """`carried` holds the ids of arrays that an earlier step returned."""
    leaves = [leaf for name, value in arguments.items() for leaf in trees.leaves(name, value)]
    parameters: set[str] = set()
    for shapes in differentiated:
        # A teacher or a target network has the same shapes, and may come first.
        while run := trees.matching_run([x for x in leaves if x.name not in parameters], shapes):
            parameters.update(leaf.name for leaf in run)
            if len(shapes) == 1:  # So could a batch, so among single arrays only results count.
                again = (x for x in leaves if id(x.array) in carried and not x.in_optimizer)
                parameters.update(
                    x.name for x in again if x.array.shape == run[0].array.shape != ()
                )
                break

    def kind_of(leaf: Leaf) -> int:
        if leaf.name in parameters:
            return recorder.PARAMETER
        if trees.is_key(leaf.array):
            return recorder.GENERATOR
        if leaf.in_optimizer:
            return recorder.OPTIMIZER
        if id(leaf.array) not in carried:
            return recorder.BATCH
        return recorder.BUFFER if parameters else recorder.PARAMETER

    return [Item(leaf.name, kind_of(leaf), leaf.array) for leaf in leaves]


def results(call: Call, inputs: list[Item], passed_on: set[int]) -> list[Item]:
    """The loss and the gradients that a call returned."""
    returned = [leaf for leaf in trees.leaves("", call.result) if id(leaf.array) not in passed_on]
    parameters = [
        Leaf(item.name, item.array, False) for item in inputs if item.kind == recorder.PARAMETER
    ]
    items = []
    for shapes in call.facts.differentiated:
        owners = trees.matching_run(parameters, shapes)
        run = trees.matching_run(returned, shapes)
        items += [
            Item(owner.name, recorder.GRADIENT, leaf.array) for owner, leaf in zip(owners, run)
        ]
        if owners:
            returned = [leaf for leaf in returned if all(leaf is not used for used in run)]
    scalars = [leaf for leaf in returned if leaf.array.ndim == 0 and trees.is_inexact(leaf.array)]
    loss = [leaf for leaf in scalars if "loss" in leaf.name] or scalars
    items += [Item("loss", recorder.LOSS, leaf.array) for leaf in loss[:1]]
    if not parameters:  # The whole training happens inside the call.
        rest = [leaf for leaf in returned if not loss or leaf is not loss[0]]
        items += [
            Item(f"result.{leaf.name}".rstrip("."), recorder.PARAMETER, leaf.array) for leaf in rest
        ]
    return items


def _pytrees(
    scope: variables.Scope, on_host: Container[Shapes] = ()
) -> Iterator[tuple[variables.Variable, list[Leaf]]]:
    """NumPy's arrays are mostly data, so they count only in a container with `on_host` shapes."""
    for variable, value in scope.walk():
        if isinstance(value, (list, tuple, dict)) and len(value) > _LARGEST_CONTAINER:
            continue
        try:
            leaves = trees.leaves(variable.name, value)
        except Exception:  # Not every container is a valid pytree.
            continue
        if trees.shapes_of([leaf.array for leaf in leaves]) not in on_host or trees.is_array(value):
            leaves = [leaf for leaf in leaves if isinstance(leaf.array, jax.Array)]
        if leaves and not trees.is_traced([leaf.array for leaf in leaves]):
            yield variable, leaves


class Surroundings:
    """Where the script keeps its state around one line that takes a step."""

    def __init__(
        self, scope: variables.Scope, arguments: dict[str, Any], inputs: list[Item]
    ) -> None:
        holders = {id(value): variable for variable, value in scope.walk()}
        self.holders = {name: holders.get(id(value)) for name, value in arguments.items()}
        self.objects = nnx.Objects(scope, {id(item.array) for item in inputs})
        self._optimizer: variables.Variable | None = None
        self._moved: dict[int, Surroundings] = {}  # by the count of frames that remain
        if all(item.kind != recorder.OPTIMIZER for item in inputs):
            with_state = (v for v, leaves in _pytrees(scope) if any(x.in_optimizer for x in leaves))
            self._optimizer = next(with_state, None)
        self._optimizer_name = "" if self._optimizer is None else self._optimizer.name

    def moved(
        self, scope: variables.Scope, outer: variables.Scope, arguments: dict[str, Any]
    ) -> Surroundings | None:
        """The same within `outer`, a part of `scope`, if that holds these arguments too."""
        optimizer = None if self._optimizer is None else scope.read(self._optimizer)
        moved = self._moved.get(outer.frame_count)
        if moved is None:
            holders = {id(value): variable for variable, value in outer.walk()}
            moved = self._moved[outer.frame_count] = copy.copy(self)
            moved.holders = {name: holders.get(id(value)) for name, value in arguments.items()}
            moved._optimizer = None if optimizer is None else holders.get(id(optimizer))
        held = [(moved.holders.get(name), value) for name, value in arguments.items()]
        held += [] if optimizer is None else [(moved._optimizer, optimizer)]
        is_held = all(variable and outer.read(variable) is value for variable, value in held)
        return moved if is_held else None

    def optimizer_state(self, scope: variables.Scope) -> list[Item]:
        """The state of an optimizer that is applied outside the differentiating call."""
        if self._optimizer is None:
            return []
        leaves = trees.leaves(self._optimizer_name, scope.read(self._optimizer))
        return [Item(x.name, recorder.OPTIMIZER, x.array) for x in leaves if x.in_optimizer]


def bystanders(
    scope: variables.Scope, differentiated: list[Shapes], returned: set[int], known: list[Item]
) -> list[Item]:
    """Variables that hold results of the last step, or other copies of the model such as an EMA."""
    seen = {id(item.array) for item in known}
    names = Names()
    for item in known:
        names.unique(item.name)
    items = []
    for _, leaves in _pytrees(scope, on_host=differentiated):
        wanted = [leaf for leaf in leaves if id(leaf.array) in returned and len(leaves) > 1]
        for shapes in differentiated:
            run = trees.matching_run(leaves, shapes)
            if any(shapes) and tuple(leaf.array.shape for leaf in run) == shapes:
                wanted += run
        for leaf in wanted:
            if id(leaf.array) not in seen and not trees.is_key(leaf.array):
                seen.add(id(leaf.array))
                items.append(Item(names.unique(leaf.name), recorder.BUFFER, leaf.array, True))
    return items


def same_structure(tree: Any, remembered: trees.Remembered) -> bool:
    def structure(leaves: list[Leaf]) -> list[tuple[str, Any]]:
        return [(leaf.name, leaf.array.shape) for leaf in leaves if leaf.array.ndim]

    known = remembered.leaves()
    if trees.is_array(tree):
        return [(leaf.name, leaf.array.shape) for leaf in known] == [("", tree.shape)]
    return type(tree) is remembered.kind and structure(trees.leaves("", tree)) == structure(known)


class Replacement:
    """What takes an argument's place in its variable. By the exit, that may hold something else."""

    def __init__(
        self, argument: trees.Remembered, scope: variables.Scope, holder: variables.Variable
    ) -> None:
        seen: list[Any] = []
        self._argument, self._seen = argument, seen
        self._read = read = functools.partial(scope.read, holder)
        self._watch = [
            weakref.ref(leaf.array, lambda _: seen.append(training.attempt(read)))
            for leaf in argument.leaves()[:1]
        ]

    def value(self) -> Any:
        """None if there is none."""
        given = trees.ids(self._argument)
        alike = (it for it in [self._read(), *self._seen] if same_structure(it, self._argument))
        return next((it for it in alike if trees.ids(it) != given), None)


def remade(arguments: dict[str, Any], result: Any) -> set[int]:
    """The ids of arrays in containers built like a part of `result`: state that was averaged
    over devices, or otherwise touched, between two steps."""
    structure = jax.tree_util.tree_structure
    parts = [(part, structure(part)) for part in parts_of(result) if not trees.is_array(part)]
    found: set[int] = set()
    for value in arguments.values():
        leaves, own = jax.tree_util.tree_flatten(value)
        alike = [part for part, other in parts if other == own]
        shapes = trees.shapes_of(leaves) if alike else ()
        if any(shapes) and any(trees.shapes_of(part) == shapes for part in alike):
            found.update(map(id, leaves))
    return found


def parts_of(result: Any) -> list[Any]:
    """A call's result and the members of its plain tuples, outermost first."""
    parts = [result]
    for part in parts:
        if type(part) is tuple:
            parts += part
    return parts
