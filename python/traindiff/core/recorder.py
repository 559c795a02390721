"""The recorder library, reached through ctypes. It is loaded when first needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from traindiff.core import settings

# The numbers of src/tensor/kind.hpp and src/recording/log_format.hpp.
GENERATOR, BATCH, ACTIVATION, LOSS, GRADIENT, PARAMETER, BUFFER, OPTIMIZER = range(8)
OUTPUT = 9
UPDATE, FINAL, INITIAL = range(3)
STOP = 1

# A comparison notes each op and each call of a layer.
_IS_COMPARED = any(f"{name}=" in settings.REQUESTS for name in ("inspect", "passes", "rows"))
_MOST_NOTES_OF_A_TYPE = 500_000 if _IS_COMPARED else 5000

_library: Any = None
ids: dict[tuple[object, ...], int] = {}
_noted: dict[str, set[str]] = {}


def library() -> Any:
    global _library
    if _library is None:
        import ctypes
        from ctypes import c_char_p, c_int, c_size_t, c_void_p

        # PyDLL keeps the interpreter lock, so no thread can free a tensor while it is being read.
        loaded = ctypes.PyDLL(
            os.path.join(os.path.dirname(settings.AGENT_FOLDER), "libtraindiff.so")
        )
        loaded.traindiff_agent_declare.argtypes = [
            c_char_p,
            c_int,
            c_char_p,
            c_void_p,
            c_int,
            c_int,
        ]
        loaded.traindiff_agent_observe.argtypes = [c_int, c_void_p, c_size_t]
        loaded.traindiff_agent_add_outputs.argtypes = [c_char_p, *[ctypes.c_uint64] * 2, c_int]
        loaded.traindiff_agent_digest.argtypes = [c_void_p, c_size_t]
        loaded.traindiff_agent_digest.restype = ctypes.c_uint64
        loaded.traindiff_agent_is_cuda_address.argtypes = [ctypes.c_uint64]
        loaded.traindiff_agent_observe_pieces.argtypes = [c_int, c_int, c_void_p, c_size_t]
        loaded.traindiff_agent_observe_on_device.argtypes = [
            c_int,
            c_void_p,
            c_void_p,
            c_size_t,
            c_int,
        ]
        loaded.traindiff_agent_digests_on_device.argtypes = [c_void_p, c_size_t, c_void_p]
        loaded.traindiff_agent_begin_digests.argtypes = [c_void_p, c_size_t]
        loaded.traindiff_agent_begin_digests.restype = c_void_p
        loaded.traindiff_agent_end_digests.argtypes = [c_void_p, c_void_p]
        loaded.traindiff_agent_jitter.argtypes = [c_char_p, c_void_p, c_size_t]
        loaded.traindiff_last_error.restype = c_char_p
        _library = loaded
    return _library


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b"\\0")


def note(type: str, fields: Mapping[str, object]) -> None:
    """For the constructors in notes.py. A repeated note is dropped."""
    if not settings.RECORDING:
        return
    seen = _noted.setdefault(type, set())
    key = repr(fields)
    if key in seen or len(seen) >= _MOST_NOTES_OF_A_TYPE:
        return
    seen.add(key)
    try:
        import json

        text = json.dumps({"type": type, **fields}, ensure_ascii=False)
        library().traindiff_agent_note(_encoded(text))
    except (ImportError, OSError, AttributeError) as error:
        if len(seen) == 1:
            print(f"traindiff: cannot record this process: {error}", file=sys.stderr)


def fail(reason: str) -> None:
    """Ends the recording as incomplete. The training goes on."""
    if settings.RECORDING:
        library().traindiff_fail(_encoded(reason))
    else:
        print(f"traindiff: {reason}", file=sys.stderr)


def declare(name: str, kind: int, dtype: object, shape: Sequence[int], bystander: bool) -> int:
    """The tensor's id. `dtype` is a framework's own, or a name."""
    key = (name, kind, dtype, shape, bystander)
    known = ids.get(key)
    if known is None:
        from array import array

        extents = array("q", shape)
        dtype_name = str(dtype).rpartition(".")[2].encode()
        known = ids[key] = library().traindiff_agent_declare(
            _encoded(name), kind, dtype_name, extents.buffer_info()[0], len(extents), bystander
        )
        if known < 0:
            raise RuntimeError(f"the recorder refused {name}")
    return known


def add_outputs(model: str, fingerprint: int, is_unordered: bool, example: int = 0) -> None:
    library().traindiff_agent_add_outputs(
        _encoded(model), fingerprint % 2**64, example % 2**64, is_unordered
    )


def knows_dtype(name: str) -> bool:
    return bool(library().traindiff_agent_knows_dtype(name.encode()))


def digest(address: int, size: int) -> int:
    result: int = library().traindiff_agent_digest(address, size)
    return result


def forget() -> None:
    """For when the recorder starts a new log, which knows none of the ids and notes so far."""
    ids.clear()
    _noted.clear()


os.register_at_fork(after_in_child=ids.clear)
