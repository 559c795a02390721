"""Names the arrays in pytrees, and gets at their bytes."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np

from traindiff.core import gpu, notes, recorder
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.jax import cuda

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


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array) or (
        type(value) is np.ndarray and value.dtype.kind in "biufcV"
    )


def _is_typed_key(array: Any) -> bool:
    kind = getattr(jax.dtypes, "prng_key", None)  # Older versions have only raw keys.
    return kind is not None and bool(jax.dtypes.issubdtype(array.dtype, kind))


def is_key(array: Any) -> bool:
    return bool(_is_typed_key(array) or (array.dtype == np.uint32 and array.shape == (2,)))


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


def on_host(array: Any) -> Any:
    """A row-major NumPy array; for a CPU array, without a copy."""
    if isinstance(array, jax.Array):
        if _is_typed_key(array):
            with jax.ensure_compile_time_eval():
                array = jax.random.key_data(array)
        if not array.is_fully_addressable:
            return np.stack([np.asarray(shard.data) for shard in array.addressable_shards])
    with jax.transfer_guard("allow"):
        return np.asarray(array, order="C")


def fingerprint(array: Any) -> int:
    if description := cuda.describe(array):
        return gpu.digests([description])[0]
    host = on_host(array)
    return recorder.digest(host.ctypes.data, host.nbytes)


def is_deleted(array: Any) -> bool:
    return isinstance(array, jax.Array) and bool(array.is_deleted())


def add(snapshot: Snapshot, items: list[Item]) -> None:
    for name, kind, array, bystander in items:
        if is_deleted(array):
            if kind > recorder.BATCH and not bystander:
                notes.skipped(f"{name}, which was donated before it could be read")
            continue
        if description := cuda.describe(array):
            tensor_id = recorder.declare(name, kind, array.dtype, array.shape, bystander)
            snapshot.add_on_device(tensor_id, description, array)
            continue
        host = on_host(array)
        if not recorder.knows_dtype(host.dtype.name):
            host = host.reshape(-1).view(np.uint8)
        tensor_id = recorder.declare(name, kind, host.dtype, host.shape, bystander)
        snapshot.add(tensor_id, host.ctypes.data, host, host.nbytes)
    snapshot.flush()
