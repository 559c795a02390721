"""Compares the weights of two models in this process, whatever their frameworks."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import struct
import sys
import tempfile
import types
from collections.abc import Iterator, Mapping
from typing import Any

from traindiff.core import program
from traindiff.core.plain_arrays import plain_array

_WITHOUT_WEIGHTS = (int, float, str, types.FunctionType, types.MethodType, functools.partial)
_SAFETENSORS_DTYPES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}


def _arrays(model: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    nnx = sys.modules.get("flax.nnx")
    members: Any = None
    if hasattr(model, "state_dict") and hasattr(model, "named_parameters"):
        members = model.state_dict().items()
    elif nnx is not None and isinstance(model, nnx.Module):
        members = nnx.to_pure_dict(nnx.state(model, nnx.Not(nnx.RngState))).items()
    elif isinstance(model, Mapping):
        members = model.items()
    elif isinstance(model, (list, tuple)):
        members = zip(getattr(model, "_fields", range(len(model))), model)
    elif hasattr(model, "shape") and hasattr(model, "dtype"):
        yield name or "tensor", model
    elif dataclasses.is_dataclass(model):  # as Flax's TrainState is
        members = [(field.name, getattr(model, field.name)) for field in dataclasses.fields(model)]
    elif not name or not (isinstance(model, _WITHOUT_WEIGHTS) or model is None):
        raise TypeError(
            f"cannot find the weights of a {type(model).__name__}; pass a PyTorch or NNX module, "
            "or nested dicts of arrays such as Flax's variables"
        )
    for key, member in members or ():
        yield from _arrays(member, f"{name}.{key}" if name else str(key))


def _save(model: Any, path: str) -> None:
    arrays = {}
    for name, value in _arrays(model):
        if name in arrays:
            raise ValueError(f"two arrays are both called {name}; rename one")
        arrays[name] = plain_array(value)
    header, offset = {}, 0
    for name, (dtype, shape, data) in arrays.items():
        if dtype not in _SAFETENSORS_DTYPES:
            raise TypeError(f"{name} is {dtype}; save both models, and use 'traindiff diff'")
        offsets = [offset, offset := offset + len(data)]
        header[name] = {
            "dtype": _SAFETENSORS_DTYPES[dtype],
            "shape": shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(each.data for each in arrays.values())


def compare_models(
    a: Any,
    b: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    map_file: str | os.PathLike[str] | None = None,
) -> program.Result:
    """As `traindiff diff --match-layouts`. The result is true if they are identical or close."""
    given = {"--rtol": rtol, "--atol": atol, "--map": map_file and os.path.abspath(map_file)}
    options = [f"{name}={value}" for name, value in given.items() if value is not None]
    with tempfile.TemporaryDirectory(prefix="traindiff-") as folder:
        _save(a, os.path.join(folder, "A"))
        _save(b, os.path.join(folder, "B"))
        return program.run("diff", ["--match-layouts", *options, "A", "B"], cwd=folder)
