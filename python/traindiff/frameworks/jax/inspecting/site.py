"""One trace of a differentiated function, and what its runs send in a step."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax

from traindiff.core import given, inspection, sites
from traindiff.frameworks.jax import trees
from traindiff.frameworks.jax.inspecting import host
from traindiff.frameworks.jax.inspecting.binds import Binds
from traindiff.frameworks.jax.inspecting.flax_layers import Described
from traindiff.frameworks.jax.inspecting.ops import Ops
from traindiff.frameworks.jax.inspecting.uses import Uses


@dataclass
class ModuleCall:
    described: Described
    parent: int | None
    leaves: list[int]  # its parameters
    is_layer: bool = False
    children: list[int] = field(default_factory=list)


class Tap(NamedTuple):
    """The input or the output of a call of a module."""

    call: int
    is_input: bool


def _arrays_in(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Only within plain containers. Other objects, such as NNX's generators, must not be copied."""
    if trees.is_array(tree) and tree.ndim:
        yield path, tree
    elif type(tree) in (tuple, list, dict):
        for key, member in tree.items() if type(tree) is dict else enumerate(tree):
            yield from _arrays_in(member, (*path, key))


def _replaced(tree: Any, path: tuple[Any, ...], new: Any) -> Any:
    if not path:
        return new
    copy = dict(tree) if type(tree) is dict else list(tree)
    copy[path[0]] = _replaced(tree[path[0]], path[1:], new)
    return type(tree)(copy)


class Step:
    """What all sites share within one step."""

    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.runs: Counter[Any] = Counter()


step = Step()
siblings: list[Site] = []  # those of the outermost call that is being traced


class Site:
    def __init__(self, tree: Any) -> None:
        leaves = trees.leaves("", tree, in_optimizer=True)
        self.paths = [leaf.name.removesuffix(".value") for leaf in leaves]
        self.shapes = tuple(leaf.array.shape for leaf in leaves)
        self.calls: list[ModuleCall] = []
        self.taps: list[Tap] = []  # in the order of the forward pass
        self.with_gradients: set[Tap] = set()
        self.random_ops: list[tuple[str, int]] = []  # with the number of taps before
        self.sent: dict[tuple[Any, int], list[list[Any]]] = {}  # by what, and by device
        self.draws: Counter[str] = Counter()  # by their place in the code
        self.uses = Uses([leaf.array for leaf in leaves], self._on_random)
        self.ops = Ops()
        self.binds = Binds([self.uses.follow, self.ops.follow])
        self._indices = {id(leaf.array): index for index, leaf in enumerate(leaves)}
        self._trace = getattr(leaves[0].array, "_trace", None) if leaves else None
        self._gradient_taps: dict[int, tuple[Any, list[Tap]]] = {}
        self._siblings, self._place = siblings, len(siblings)
        siblings.append(self)

    def end(self) -> None:
        self.uses.end()
        self.ops.end()
        self._trace, self._gradient_taps = None, {}

    def micro_batch(self, run: int) -> int:
        """A call may take several gradients, each at a site of its own, and may be repeated."""
        return run * len(self._siblings) + self._place

    def next_micro_batch(self, what: Any, device: int) -> int:
        step.runs[what, self._place, device] += 1
        return self.micro_batch(step.runs[what, self._place, device] - 1)

    def send(self, what: Any, arrays: list[Any]) -> None:
        def keep(device: int, *values: Any) -> None:
            if isinstance(what, str) or inspection.is_traced():
                self.sent.setdefault((what, device), []).append(list(values))
                if self not in step.sites:
                    step.sites.append(self)

        host.send(keep, arrays)

    def _on_random(self, op: str) -> None:
        self.random_ops.append((op, len(self.taps)))

    def _leaves_of(self, described: Described) -> list[int]:
        own = [
            self._indices[id(each)] for each in described.parameters if id(each) in self._indices
        ]
        if (
            described.parameters and described.path and not own
        ):  # Under an inner jit they are others.
            within = f".{'.'.join(described.path)}."
            own = [index for index, each in enumerate(self.paths) if within in f".{each}"]
        return own

    def _is_layer(self, leaves: list[int]) -> bool:
        """Blocks of layers need not end at the same op on both sides."""
        parts = [self.paths[index].split(".") for index in leaves]
        is_shallow = bool(parts) and max(map(len, parts)) - len(os.path.commonprefix(parts)) <= 2
        calls = sum(call.leaves == leaves for call in self.calls)
        return is_shallow and calls < inspection.MOST_CALLS

    def enter(self, described: Described, arguments: Any) -> Any:
        parent, leaves = self.ops.module, self._leaves_of(described)
        if parent is None:
            self.ops.outer_lines = len(sites.user_stack())
        else:
            self.calls[parent].children.append(len(self.calls))
        is_layer = self._is_layer(leaves) and (parent is not None or len(leaves) < len(self.paths))
        self.calls.append(ModuleCall(described, parent, leaves, is_layer))
        self.ops.module = len(self.calls) - 1
        return self._tapped(Tap(self.ops.module, True), arguments)

    def leave(self, result: Any) -> Any:
        if (index := self.ops.module) is None:
            return result
        call = self.calls[index]
        # Around a single layer, a module has the name of that layer.
        call.is_layer &= all(self.calls[child].leaves != call.leaves for child in call.children)
        result = self._tapped(Tap(index, False), result)
        self.ops.module = call.parent
        return result

    def _tapped(self, tap: Tap, tree: Any) -> Any:
        if not self.calls[tap.call].is_layer:
            return tree
        arrays = list(_arrays_in(tree))
        floats = [(path, array) for path, array in arrays if trees.is_inexact(array)]
        integers = [
            (path, array)
            for path, array in arrays
            if getattr(array.dtype, "kind", "") in ("i", "u")
        ]
        if not (chosen := floats or (integers if tap.is_input else [])):
            return tree
        path, given = chosen[0]
        old = self.binds.latest(given)
        new = self.binds.unwatched(self._pass_on, tap, old)
        self.taps.append(tap)
        self.ops.add("value", tap, [old], [old, new])
        if new is not old:
            self.binds.substitute(old, new)
            self.uses.alias(old, new)
        return tree if new is given else _replaced(tree, path, new)

    @staticmethod
    def key(tap: Tap, device: int, micro_batch: int) -> str:
        return f"layer {tap.call} {int(tap.is_input)} {device} {micro_batch}"

    def _keys(self, tap: Tap, is_gradient: bool, device: int) -> list[str]:
        """Rematerialised code asks a second time."""
        named = inspection.gradient_name if is_gradient else str
        count = 0
        while given.has(named(self.key(tap, device, count))):
            count += 1
        run = self.next_micro_batch((tap, is_gradient), device) % max(count, 1)
        return [named(self.key(tap, device, run))]

    def _with_given(self, tap: Tap, is_gradient: bool, value: Any) -> Any:
        prefix = self.key(tap, 0, 0).removesuffix("0 0")
        if not (
            trees.is_inexact(value)
            and given.has_any(prefix, inspection.gradient_name("") if is_gradient else "")
        ):
            return value
        if not is_gradient:
            self.send((tap, "own"), [value])
        return host.grafted([value], partial(self._keys, tap, is_gradient))[0]

    def _pass_on(self, tap: Tap, old: Any) -> Any:
        value = self._with_given(tap, False, old)
        self.send((tap, "value"), [value])
        # Only directly under the gradient's own trace is it sure that no forward mode is at work.
        if getattr(old, "_trace", False) is not self._trace or not trees.is_inexact(old):
            return value
        if id(old) in self._gradient_taps:
            taps = self._gradient_taps[id(old)][1]
        else:
            taps = []
            passing = jax.custom_vjp(lambda x: x)
            passing.defvjp(lambda x: (x, None), lambda _, it: (self._pass_back(taps, it),))
            value = passing(value)
        taps.append(tap)
        self.with_gradients.add(tap)
        self._gradient_taps[id(value)] = (value, taps)
        return value

    def _pass_back(self, taps: list[Tap], gradient: Any) -> Any:
        for tap in taps:
            gradient = self._with_given(tap, True, gradient)
        self.send((tuple(taps), "gradient"), [gradient])
        return gradient
