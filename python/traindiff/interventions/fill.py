"""Fills new arrays with a byte that makes finite floats.

The launcher has malloc do the same. This covers what does not come fresh from malloc: NumPy's
cache of small blocks, and device memory.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any

from traindiff import imports, patching, sites
from traindiff.interventions import probe

_OTHER_BYTE = 0x3E
_ALLOCATING = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_byte = 0


def _byte_here(source: str) -> int:
    return _OTHER_BYTE if probe.varies_here("fill", source) else _byte


def _adapt_numpy(numpy: Any) -> None:
    def allocating(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        array = original(*args, **kwargs)
        if (
            type(array) is numpy.ndarray
            and not array.dtype.hasobject
            and not sites.is_importing_library()
        ):
            ctypes.memset(array.ctypes.data, _byte_here("numpy"), array.nbytes)
        return array

    patching.around(numpy, "empty", allocating)
    patching.around(numpy, "empty_like", allocating)


def _adapt_pytorch(torch: Any) -> None:
    from torch.utils._python_dispatch import TorchDispatchMode

    from traindiff.pytorch import private

    def fill(tensor: Any) -> None:
        if type(tensor) is torch.Tensor and tensor.layout is torch.strided and not tensor.is_meta:
            tensor.untyped_storage().fill_(_byte_here("torch"))

    def allocating(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        tensor = original(*args, **kwargs)
        if not private.is_compiling() and not tensor.is_cpu:
            fill(tensor)
        return tensor

    class Filling(TorchDispatchMode):  # type: ignore[misc]
        """Sees every allocation with its line, torch.Tensor(2, 3) too, but slows every op."""

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = op(*args, **(kwargs or {}))
            if op.overloadpacket.__name__ in _ALLOCATING:
                fill(result)
            return result

    if probe.is_probed("fill"):
        Filling().__enter__()
    elif os.path.exists("/dev/nvidiactl"):
        for name in _ALLOCATING:
            patching.around(torch.Tensor if name.startswith("new") else torch, name, allocating)


def install(byte: str) -> None:
    global _byte
    _byte = int(byte)
    imports.when_imported("numpy", _adapt_numpy)
    imports.when_imported("torch", _adapt_pytorch)
