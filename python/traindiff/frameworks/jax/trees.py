"""Names the arrays in pytrees."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import jax
import numpy as np

Shapes = tuple[tuple[int, ...], ...]


class Leaf(NamedTuple):
    name: str
    array: Any
    in_optimizer: bool


class Item(NamedTuple):
    name: str
    kind: int
    array: Any
    bystander: bool = False


class Ghost:
    """Stands for an array without keeping it alive."""

    def __init__(self, array: Any) -> None:
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self._array = weakref.ref(array)

    def revived(self) -> Any:
        """The array, if the script still has it."""
        array = self._array()
        return self if array is None else array


class Remembered:
    """Stands for a pytree, whose arrays are left to be freed when the script drops them."""

    def __init__(self, tree: Any) -> None:
        self.kind = type(tree)
        self._leaves = [(name, Ghost(array), flag) for name, array, flag in leaves("", tree)]

    def leaves(self, name: str = "") -> list[Leaf]:
        is_optimizers = "opt_state" in name.split(".")
        return [
            Leaf(f"{name}.{path}".strip("."), ghost.revived(), in_optimizer or is_optimizers)
            for path, ghost, in_optimizer in self._leaves
        ]


def is_array(value: Any) -> bool:
    return isinstance(value, (jax.Array, Ghost)) or (
        type(value) is np.ndarray and value.dtype.kind in "biufcV"
    )


def is_typed_key(array: Any) -> bool:
    kind = getattr(jax.dtypes, "prng_key", None)  # Older versions have only raw keys.
    return kind is not None and bool(jax.dtypes.issubdtype(array.dtype, kind))


def is_key(array: Any) -> bool:
    return bool(is_typed_key(array) or (array.dtype == np.uint32 and array.shape == (2,)))


def is_inexact(array: Any) -> bool:
    return bool(jax.dtypes.issubdtype(array.dtype, np.inexact))


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(tree))


def _is_optimizer_state(node: Any) -> bool:
    return type(node).__module__.startswith(("optax", "jax.example_libraries.optimizers"))


def _key_text(key: Any) -> str:
    for attribute in ("key", "name", "idx"):
        if hasattr(key, attribute):
            return str(getattr(key, attribute))
    return str(key)


def leaves(name: str, tree: Any, in_optimizer: bool = False) -> list[Leaf]:
    if type(tree) is Remembered:
        return tree.leaves(name)
    found = []
    stop_at = None if in_optimizer else _is_optimizer_state
    for path, node in jax.tree_util.tree_flatten_with_path(tree, is_leaf=stop_at)[0]:
        full_name = ".".join([name, *map(_key_text, path)]).lstrip(".")
        if is_array(node):
            # The state of a script's own transformation has no type of Optax's, only its name.
            found.append(Leaf(full_name, node, in_optimizer or "opt_state" in full_name.split(".")))
        elif not in_optimizer and _is_optimizer_state(node):
            found += leaves(full_name, node, in_optimizer=True)
    return found


def ids(tree: Any) -> set[int]:
    found: set[int] = set()
    for leaf in jax.tree_util.tree_leaves(tree):
        if type(leaf) is Remembered:
            found.update(id(each.array) for each in leaf.leaves())
        elif is_array(leaf):
            found.add(id(leaf))
    return found


def shapes_of(tree: Any) -> Shapes:
    return tuple(tuple(leaf.shape) for leaf in jax.tree_util.tree_leaves(tree) if is_array(leaf))


def matching_run(candidates: list[Leaf], shapes: Shapes) -> list[Leaf]:
    """The first leaves in a row that have `shapes`, or have them behind the axes of a map."""
    usable = [leaf for leaf in candidates if not leaf.in_optimizer and is_inexact(leaf.array)]
    for mapped_axes in range(3):
        seen = [
            leaf.array.shape[mapped_axes:] if leaf.array.ndim >= mapped_axes else None
            for leaf in usable
        ]
        for start in range(len(usable) - len(shapes) + 1 if shapes else 0):
            if seen[start] == shapes[0] and tuple(seen[start : start + len(shapes)]) == shapes:
                return usable[start : start + len(shapes)]
    return []
