"""Hands over anything that NumPy can make an array of. Call it only where NumPy is in use."""

from __future__ import annotations

from typing import Any

from traindiff.core import recorder
from traindiff.core.snapshot import Snapshot


def _row_major(value: Any) -> Any:
    import numpy as np

    array = np.asarray(value, order="C")
    if array.dtype.kind in "OSU":  # texts, whose bytes are addresses or padding
        return np.frombuffer(repr(array.tolist()).encode(), np.uint8)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array if recorder.knows_dtype(array.dtype.name) else array.reshape(-1).view(np.uint8)


def add(snapshot: Snapshot, name: str, kind: int, value: Any, bystander: bool = False) -> None:
    array = _row_major(value)
    tensor_id = recorder.declare(name, kind, array.dtype.name, array.shape, bystander)
    snapshot.add(tensor_id, array.ctypes.data, array, array.nbytes)


def fingerprint(value: Any) -> int:
    array = _row_major(value)
    return recorder.digest(array.ctypes.data, array.nbytes)
