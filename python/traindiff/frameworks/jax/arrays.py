"""Gets at the bytes of JAX's arrays, where they are."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from traindiff.core import gpu, notes, recorder
from traindiff.core.snapshot import Due, Snapshot
from traindiff.frameworks.jax import cuda, trees
from traindiff.frameworks.jax.trees import Ghost, Item


def _alias(array: Any) -> Any:
    """JAX keeps a host copy for as long as its array lives, so another is made on its memory."""
    devices = array.sharding.device_set
    if len(devices) > 1:
        shards = [shard.data for shard in array.addressable_shards]
    elif next(iter(devices)).platform != "cpu":
        shards = [array]
    else:
        return array
    return jax.make_array_from_single_device_arrays(array.shape, array.sharding, shards)


def _fetched(array: Any) -> Any:
    with jax.transfer_guard("allow"):
        return np.asarray(_alias(array) if isinstance(array, jax.Array) else array, order="C")


def on_host(array: Any) -> Any:
    """A row-major NumPy array; for one on a single CPU, without a copy."""
    if isinstance(array, jax.Array):
        if trees.is_typed_key(array):
            with jax.ensure_compile_time_eval():
                array = jax.random.key_data(array)
        if not array.is_fully_addressable:
            return np.stack([_fetched(shard.data) for shard in array.addressable_shards])
    return _fetched(array)


def _begin_fingerprint(array: Any) -> Due:
    if shards := cuda.describe(array):
        due = gpu.DueDigests([description for _, _, description in shards])

        def result() -> int | None:
            halves = due.result()
            if halves is None:
                return None
            return halves[0] if len(shards) == 1 else hash(tuple(halves))

        return result
    host = on_host(array)
    known = recorder.digest(host.ctypes.data, host.nbytes)
    return lambda: known


def fingerprint(array: Any) -> int | None:
    return _begin_fingerprint(array)()


class Evidence:
    """A call's batch and keys. Those on a GPU are read with the update, unless they are donated."""

    def __init__(self, items: list[Item], donated: set[int]) -> None:
        self._waiting = {
            item.name: item.array
            for item in items
            if cuda.is_on_gpu(item.array) and id(item.array) not in donated
        }
        begun = {i.name: _begin_fingerprint(i.array) for i in items if i.name not in self._waiting}
        self._known = {name: due() for name, due in begun.items()}
        self._kinds = {item.name: item.kind for item in items}

    def add_to(self, snapshot: Snapshot) -> None:
        for name, kind in self._kinds.items():
            if (known := self._known.get(name)) is not None:
                snapshot.add_evidence(name, kind, known)
            elif name in self._waiting and not is_deleted(self._waiting[name]):
                snapshot.add_due_evidence(name, kind, _begin_fingerprint(self._waiting[name]))


def side_by_side(losses: list[Any]) -> list[Any]:
    """Many numbers on a GPU come to the host in one copy."""
    kinds = {(loss.shape, loss.dtype, getattr(loss, "sharding", None)) for loss in losses}
    if (
        len(losses) < 2
        or len(kinds) > 1
        or not (cuda.is_on_gpu(losses[0]) and losses[0].is_fully_addressable)
    ):
        return losses
    with jax.ensure_compile_time_eval():
        block = on_host(jax.numpy.stack(losses))
    return [block[index, ...] for index in range(len(losses))]


def is_deleted(array: Any) -> bool:
    return isinstance(array, jax.Array) and bool(array.is_deleted())


def _is_split_on_host(array: Any) -> bool:
    if not isinstance(array, jax.Array) or len(array.sharding.device_set) == 1 or not array.size:
        return False
    is_cpus = next(iter(array.sharding.device_set)).platform == "cpu"
    is_plain = isinstance(array.dtype, np.dtype) and recorder.knows_dtype(array.dtype.name)
    return bool(is_cpus and is_plain and array.addressable_shards[0].data.ndim == array.ndim)


def _add_split(snapshot: Snapshot, item: Item) -> int:
    """As the whole array, or where other processes hold the rest, as a stack of its shards."""
    shards = item.array.addressable_shards
    if item.array.is_fully_addressable:
        shape = item.array.shape
        origins = {
            tuple(part.start or 0 for part in shard.index): shard for shard in reversed(shards)
        }
        pieces = [(origin, _fetched(shard.data)) for origin, shard in origins.items()]
    else:
        shape = (len(shards), *shards[0].data.shape)
        pieces = [
            ((i, *[0] * item.array.ndim), _fetched(s.data)[None]) for i, s in enumerate(shards)
        ]
    tensor_id = recorder.declare(item.name, item.kind, item.array.dtype, shape, item.bystander)
    if len(pieces) == 1:
        snapshot.add(tensor_id, pieces[0][1].ctypes.data, pieces[0][1])
    else:
        snapshot.add_pieces(
            tensor_id, [(it.ctypes.data, *at, *it.shape, *it.strides) for at, it in pieces]
        )
    return tensor_id


class Reader:
    """Adds items to snapshots, and knows under which ids, in case their arrays are freed."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, int], list[int]] = {}

    def add(self, snapshot: Snapshot, items: list[Item]) -> None:
        for item in items:
            if type(item.array) is Ghost:
                # Nothing has replaced it that can be found, so it is as it was last seen.
                for tensor_id in self._ids.get((item.name, item.kind), ()):
                    snapshot.add(tensor_id, 0, None)
            elif not is_deleted(item.array):
                self._ids[item.name, item.kind] = add(snapshot, item)
            elif item.kind > recorder.BATCH and not item.bystander:
                notes.skipped(f"{item.name}, which was donated before it could be read")
        snapshot.flush()


def add(snapshot: Snapshot, item: Item) -> list[int]:
    name, kind, array, bystander = item
    if shards := cuda.describe(array):
        ids = [
            recorder.declare(name + suffix, kind, it.dtype, it.shape, bystander)
            for suffix, it, _ in shards
        ]
        for tensor_id, (_, shard, description) in zip(ids, shards):
            snapshot.add_on_device(tensor_id, description, shard)
        return ids
    if _is_split_on_host(array):
        return [_add_split(snapshot, item)]
    host = on_host(array)
    if not recorder.knows_dtype(host.dtype.name):
        host = host.reshape(-1).view(np.uint8)
    tensor_id = recorder.declare(name, kind, host.dtype, host.shape, bystander)
    snapshot.add(tensor_id, host.ctypes.data, host, host.nbytes)
    return [tensor_id]
