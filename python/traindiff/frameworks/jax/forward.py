"""Finds the forward passes of Flax's and Equinox's models, also within transformed functions."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from traindiff.core import patching, recorder, sites
from traindiff.core.naming import Names
from traindiff.core.snapshot import Due, Snapshot
from traindiff.frameworks.jax import arrays as jax_arrays
from traindiff.frameworks.jax import trees
from traindiff.passes import arrays, calls
from traindiff.passes.model import Layer, Model, Watcher

module_bases: list[type] = []  # of the libraries that are in use


def _mapped_axes(array: Any) -> int | None:
    """Under `vmap` alone, a tracer holds the values of the whole batch. None for other tracers."""
    if not isinstance(array, jax.core.Tracer):
        return 0
    if type(array).__name__ != "BatchTracer" or not isinstance(array.batch_dim, int):
        return None
    outer = _mapped_axes(array.val)
    return None if outer is None else outer + 1


class Arrays(arrays.Kind):
    def is_real(self, array: Any) -> bool:
        if isinstance(array, jax.core.Tracer):
            return _watching.layers is not None and _mapped_axes(array) is not None
        return not jax_arrays.is_deleted(array)

    def on_host(self, array: Any) -> Any:
        """With the mapped axes in front, the outermost first."""
        if not (axes := _mapped_axes(array)):
            return jax_arrays.on_host(array)
        return np.moveaxis(self.on_host(array.val), axes - 1 + array.batch_dim, axes - 1)

    def like(self, array: Any, values: Any) -> Any:
        if _mapped_axes(array):
            return type(array)(array._trace, self.like(array.val, values), 0)
        return jax.numpy.asarray(values.astype(array.dtype))

    def add(self, snapshot: Snapshot, name: str, kind: int, array: Any) -> None:
        jax_arrays.add(snapshot, trees.Item(name, kind, array))

    def fingerprint(self, array: Any) -> Due:
        known = jax_arrays.fingerprint(array)  # A later call may take the array's memory.
        return lambda: known


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    return vars(value).items() if isinstance(value, tuple(module_bases)) else ()


class Layers:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._names: dict[int, tuple[str, Any]] = {}
        self._roots = Names()

    def _add(self, value: Any, name: str) -> None:
        if id(value) not in self._names:
            self._names[id(value)] = (name, value)
            for key, part in _parts(value):
                self._add(part, f"{name}.{key}".lstrip("."))

    def of(self, module: Any) -> Layer:
        """For a module that holds its layers and weights as attributes."""
        if id(module) not in self._names:
            self._add(module, self._roots.unique(type(module).__name__) if self._names else "")
        own = [
            each
            for each in vars(module).values()
            if not isinstance(each, (*module_bases, list, tuple, dict))
        ]
        weights = [
            it
            for it in jax.tree_util.tree_leaves(own)
            if trees.is_array(it) and trees.is_inexact(it)
        ]
        return Layer(self._names[id(module)][0], module, made_at(module), weights)


class _Watching(threading.local):
    layers: Layers | None = None


_watching = _Watching()
# Modules are copied all the time, so they are known by their class and settings.
_made: dict[tuple[type, tuple[str, ...]], list[str]] = {}


def _key_of(module: Any) -> tuple[type, tuple[str, ...]]:
    settings = Layer("", module, [], []).settings
    return type(module), tuple(each for each in settings if not each.startswith("name="))


def note_origin(module: Any, *_: Any, **__: Any) -> None:
    _made.setdefault(_key_of(module), sites.user_stack())


def made_at(module: Any) -> list[str]:
    return _made.get(_key_of(module), [])


def current_layers() -> Layers | None:
    return _watching.layers


class Call(Model):
    """Of a model, or of a transformed function that may turn out to call one."""

    has_layers = True

    def __init__(self, name: str = "", signature_of: Any = None, weights: Any = None) -> None:
        super().__init__(name, signature_of)
        self.takes_gradient = False
        self._weights = [weights]

    def counts(self) -> bool:
        return bool(self.name) and not self.takes_gradient

    def is_weights(self, argument: Any) -> bool:
        if isinstance(argument, Mapping):
            found = (
                any(isinstance(each, Mapping) for each in argument.values())
                and "cache" not in argument
            )
            found = found or "params" in argument
        else:
            found = isinstance(argument, tuple(module_bases)) or hasattr(argument, "params")
        if found:
            self._weights.append(argument)
        return found

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> arrays.Named:
        return [(name, it) for name, it in super().inputs(args, kwargs) if not trees.is_key(it)]

    def results(self, result: Any) -> list[tuple[str, int, Any]]:
        leaves = trees.leaves(self.name, result)
        return [
            (name, recorder.OUTPUT, array) for name, array, _ in leaves if not trees.is_key(array)
        ]

    def dtypes(self) -> Iterable[object]:
        leaves = jax.tree_util.tree_leaves(self._weights)
        return [each.dtype for each in leaves if trees.is_array(each) and trees.is_inexact(each)]

    @contextlib.contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        """Compiled code shows no layers."""
        _watching.layers = Layers(watcher)
        try:
            with jax.disable_jit():
                yield
        finally:
            _watching.layers = None


class _Tracing(threading.local):
    """The transformed functions that are running. They remember that they call a model."""

    def __init__(self) -> None:
        self.facts: list[Any] = []


tracing = _Tracing()


def on_model(name: str) -> None:
    for facts in tracing.facts:
        facts.model = facts.model or name
    if isinstance(outermost := calls.active.model, Call):
        outermost.name = outermost.name or name


def on_gradient() -> None:
    if isinstance(outermost := calls.active.model, Call):
        outermost.takes_gradient = True


def call_model(
    model: Any, function: calls.Function, args: Any, kwargs: Any, signature_of: Any = None
) -> Any:
    name = type(model).__name__
    on_model(name)
    if calls.active.model is not None or tracing.facts:
        return function(*args, **kwargs)
    return calls.call(Call(name, signature_of, model), function, args, kwargs)


def _call_module(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if (layers := _watching.layers) is None:
            return original(module, *args, **kwargs)
        return layers.watcher.around(
            layers.of(module), lambda *a, **k: original(module, *a, **k), args, kwargs
        )

    return call_model(module, run, args, kwargs, original.__get__(module))


def watch_modules(base: type, is_plumbing: Any = lambda kind: False) -> None:
    """For a library whose models are objects that are called."""

    def adapt(kind: type) -> None:
        if not is_plumbing(kind):
            patching.around_method(kind, "__call__", _call_module)

    module_bases.append(base)
    patching.for_subclasses(base, adapt)
    if calls.IS_STUDIED:
        patching.after(type(base), "__call__", note_origin)


def install() -> None:
    arrays.kinds[jax.Array] = Arrays()
    calls.when_tracing_model.append(on_model)
