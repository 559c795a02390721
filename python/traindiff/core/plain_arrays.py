"""The bytes of a number or of any framework's array, for the API."""

from __future__ import annotations

import ctypes
import struct
import sys
from typing import Any, NamedTuple


class PlainArray(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: bytes  # row-major


def plain_array(value: Any) -> PlainArray:
    if isinstance(value, int) and abs(value) > 2**53:  # A float would lose its last bits.
        data = value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
        return PlainArray("uint8", (len(data),), data)
    if isinstance(value, (bool, int, float)):
        return PlainArray("float64", (), struct.pack("=d", value))
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        dense = value.detach().to_dense() if value.is_sparse else value.detach()
        host = dense.resolve_conj().resolve_neg().cpu().contiguous()
        data = ctypes.string_at(host.data_ptr(), host.numel() * host.element_size())
        return PlainArray(str(host.dtype).rpartition(".")[2], tuple(host.shape), data)
    import numpy as np

    array = np.asarray(value)
    if array.dtype.kind in "OSUMm":
        raise TypeError(f"expected a number or an array of numbers, not {type(value).__name__}")
    native = array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    return PlainArray(native.dtype.name, native.shape, native.tobytes())
