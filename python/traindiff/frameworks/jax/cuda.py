"""Describes JAX's CUDA arrays to the recorder."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np

from traindiff.core import gpu, inspection, recorder

_PLATFORM = "gpu"
_readable_devices: dict[Any, bool] = {}


@functools.cache
def _has_whole_bytes(dtype: Any) -> bool:
    """A device packs the types of under 8 bits, and the recorder gives each element a byte."""
    if not isinstance(dtype, np.dtype) or not recorder.knows_dtype(dtype.name):
        return False
    name: str = dtype.name
    return name == "bool" or name.split("_")[0].endswith(str(8 * dtype.itemsize))


def _strides(array: Any) -> list[int] | None:
    """None where JAX does not tell the layout, or where it is tiled."""
    placed = getattr(array, "format", None) or getattr(array, "layout", None)
    layout = getattr(placed, "layout", None) or getattr(placed, "device_local_layout", None)
    if layout is None or getattr(layout, "tiling", None) or getattr(layout, "_tiling", None):
        return None
    strides = [0] * array.ndim
    step = 1
    for axis in reversed(layout.major_to_minor):
        strides[axis] = step
        step *= array.shape[axis]
    return strides


def _is_readable(device: Any, address: int) -> bool:
    if device not in _readable_devices:
        # Loading the kernel can wait for the device, which must not be waiting for Python.
        jax.effects_barrier()
        _readable_devices[device] = gpu.is_readable(address)
        if not _readable_devices[device]:
            gpu.warn_of_copies("NVIDIA's driver does not know their memory")
    return _readable_devices[device]


def is_on_gpu(array: Any) -> bool:
    if not isinstance(array, jax.Array) or not _has_whole_bytes(array.dtype):
        return False
    sharding = array.sharding
    is_gpus = next(iter(sharding.device_set)).platform == _PLATFORM
    return bool(is_gpus and array.size and sharding.memory_kind in (None, "device"))


def shards_of(array: Any) -> list[tuple[str, Any]]:
    """This process's different shards, each with what follows the array's name in its own."""
    if len(array.sharding.device_set) == 1:
        return [("", array)]
    distinct: dict[str, Any] = {}
    for shard in array.addressable_shards:
        distinct.setdefault(str(shard.index), shard.data)
    shards = list(distinct.values())
    return [("" if len(shards) == 1 else f" (shard {i})", data) for i, data in enumerate(shards)]


def _describe(shard: Any) -> gpu.Description | None:
    strides = _strides(shard)
    if strides is None:
        return None
    # JAX does not share its streams, so the array is awaited and then read on the default one.
    address = shard.block_until_ready().unsafe_buffer_pointer()
    if not _is_readable(next(iter(shard.devices())), address):
        return None
    return (address, gpu.LEGACY_STREAM, shard.dtype.itemsize, shard.ndim, *shard.shape, *strides)


def describe(array: Any) -> list[tuple[str, Any, gpu.Description]] | None:
    """Its shards. None for an array that must go through the host."""
    if not is_on_gpu(array) or (inspection.WANTED and not array.is_fully_replicated):
        return None  # A comparison stores the values anyway, and needs them whole.
    shards = [(suffix, shard, _describe(shard)) for suffix, shard in shards_of(array)]
    described = [(suffix, shard, words) for suffix, shard, words in shards if words]
    return described if len(described) == len(shards) else None
