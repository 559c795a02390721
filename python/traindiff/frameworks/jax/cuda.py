"""Describes JAX's CUDA arrays to the recorder."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np

from traindiff.core import gpu, recorder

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


def describe(array: Any) -> gpu.Description | None:
    """None for an array that must go through the host, such as one split over devices."""
    if not isinstance(array, jax.Array) or not _has_whole_bytes(array.dtype):
        return None
    sharding = array.sharding
    if next(iter(sharding.device_set)).platform != _PLATFORM or not array.size:
        return None
    if sharding.memory_kind not in (None, "device"):
        return None
    if not (array.is_fully_addressable and array.is_fully_replicated):
        return None
    if len(sharding.device_set) > 1:
        array = array.addressable_data(0)
    strides = _strides(array)
    if strides is None:
        return None
    # JAX does not share its streams, so the array is awaited and then read on the default one.
    address = array.block_until_ready().unsafe_buffer_pointer()
    if not _is_readable(next(iter(array.devices())), address):
        return None
    return (address, gpu.LEGACY_STREAM, array.dtype.itemsize, array.ndim, *array.shape, *strides)
