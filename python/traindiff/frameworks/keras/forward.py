"""Finds the forward passes of Keras's models, on any backend."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from traindiff.core import patching, training
from traindiff.core.naming import Names
from traindiff.passes import arrays, calls
from traindiff.passes.model import Layer, Model, Watcher

_METHODS = ("predict", "predict_on_batch", "evaluate", "test_on_batch")

_layers: _Layers | None = None  # of the pass that is being studied


class _Layers:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._names: dict[int, str] = {}
        self._unique = Names()

    def of(self, layer: Any) -> Layer:
        if id(layer) not in self._names:
            self._names[id(layer)] = self._unique.unique(layer.name) if self._names else ""
        own = [each.value for each in layer._trainable_variables + layer._non_trainable_variables]
        values = (sys.modules["keras"].ops.convert_to_tensor(each) for each in own)
        return Layer(
            self._names[id(layer)], layer, [], [it for it in values if arrays.of(it).is_float(it)]
        )


class _Call(Model):
    has_layers = True

    def __init__(self, model: Any, is_learning: bool = False) -> None:
        super().__init__(type(model).__name__)
        self._model = model
        self._is_learning = is_learning

    def counts(self) -> bool:
        return not self._is_learning

    def dtypes(self) -> Iterable[object]:
        layers = self._model._flatten_layers()
        return [each.quantization_mode or each.compute_dtype for each in layers]

    @contextlib.contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        """Compiled functions show no layers, so `predict` is made to run eagerly."""
        global _layers
        model, _layers = self._model, _Layers(watcher)
        before = (model.run_eagerly, model.predict_function)
        model.run_eagerly, model.predict_function = True, None
        try:
            yield
        finally:
            _layers = None
            model.run_eagerly, model.predict_function = before


def _inner_call(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _layers is None or not layer.built:
        return original(layer, *args, **kwargs)
    return _layers.watcher.around(
        _layers.of(layer), functools.partial(original, layer), args, kwargs
    )


def _call(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(layer, sys.modules["keras"].Model):
        return _inner_call(original, layer, *args, **kwargs)
    for tell in calls.when_tracing_model:
        tell(type(layer).__name__)
    if calls.active.model is not None:
        return _inner_call(original, layer, *args, **kwargs)
    is_learning = bool(kwargs.get("training")) and bool(training.state.trainers)
    return calls.call(
        _Call(layer, is_learning), functools.partial(_inner_call, original, layer), args, kwargs
    )


def install(keras: Any) -> None:
    patching.around(keras.Layer, "__call__", _call)
    for method in _METHODS:
        patching.around(keras.Model, method, calls.watched(_Call))
