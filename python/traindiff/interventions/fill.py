"""Fills new arrays with a byte that makes finite floats.

The launcher has malloc do the same. This covers what does not come fresh from malloc: NumPy's
cache of small blocks, and device memory.
"""

from __future__ import annotations

import ctypes
from typing import Any

from traindiff.core import imports, patching, sites
from traindiff.core.request_types import Fill
from traindiff.interventions import varying

_OTHER_BYTE = 0x3E
_byte = 0


def byte_here(source: str) -> int:
    return _OTHER_BYTE if varying.varies_here(Fill, source) else _byte


def _adapt_numpy(numpy: Any) -> None:
    def allocating(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        array = original(*args, **kwargs)
        if (
            type(array) is numpy.ndarray
            and not array.dtype.hasobject
            and not sites.is_importing_library()
        ):
            ctypes.memset(array.ctypes.data, byte_here("numpy"), array.nbytes)
        return array

    patching.around(numpy, "empty", allocating)
    patching.around(numpy, "empty_like", allocating)


def install(request: Fill) -> None:
    global _byte
    _byte = request.byte
    imports.when_imported("numpy", _adapt_numpy)
