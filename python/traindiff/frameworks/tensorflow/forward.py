"""Reads TensorFlow's tensors for forward passes, and finds those within a `tf.function`."""

from __future__ import annotations

import sys
from typing import Any

from traindiff.frameworks.tensorflow import graphs
from traindiff.passes import arrays, calls
from traindiff.passes.model import Model

_MODEL = "_traindiff_model"


class Tensors(arrays.Kind):
    def is_real(self, array: Any) -> bool:
        return hasattr(array, "numpy") and not graphs.is_tracing()

    def is_float(self, array: Any) -> bool:
        return bool(array.dtype.is_floating)

    def on_host(self, array: Any) -> Any:
        return arrays.numeric(sys.modules["numpy"].asarray(array.numpy()))

    def like(self, array: Any, values: Any) -> Any:
        return sys.modules["tensorflow"].constant(values.astype(array.dtype.as_numpy_dtype))


def on_model(name: str) -> None:
    """Tells the function that is being traced, and those around it, that they call a model."""
    for graph in graphs.enclosing():
        setattr(graph, _MODEL, getattr(graph, _MODEL, name))


def call_function(function: Any, run: calls.Function, inputs: Any) -> Any:
    """For a traced function that does no training."""
    name = getattr(function.graph, _MODEL, "")
    if name and graphs.is_tracing():
        on_model(name)
    if not name or graphs.is_tracing() or calls.active.model is not None:
        return run(*inputs)
    return calls.call(Model(name), run, tuple(inputs), {})
