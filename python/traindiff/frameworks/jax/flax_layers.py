"""Sees the calls of Flax modules, linen and NNX, while a loss function is traced."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax

from traindiff.core import patching, training
from traindiff.frameworks.jax import nnx as nnx_state

# It is given the module's parameters, its path where it has one, its arguments and its result.
Observer = Callable[[list[Any], tuple[str, ...], Any, Any], None]

_observers: list[Observer] = []
_patched: set[type] = set()


def _on_linen_module(module: Any, args: Any, result: Any) -> None:
    parameters = jax.tree_util.tree_leaves(module.variables.get("params", {}))
    _observers[-1](parameters, module.path, args, result)


def _linen_call(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
    result = call(*args, **kwargs)
    if _observers and context.method_name == "__call__" and context.module.scope is not None:
        training.attempt(_on_linen_module, context.module, args, result)
    return result


def _on_nnx_module(module: Any, args: Any, result: Any) -> None:
    nnx = sys.modules["flax.nnx"]
    found = [node for _, node in nnx.iter_graph(module) if isinstance(node, nnx.Param)]
    _observers[-1](list(map(nnx_state.array_of, found)), (), args, result)


def _nnx_call(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = original(module, *args, **kwargs)
    if _observers:
        training.attempt(_on_nnx_module, module, args, result)
    return result


def _patch_subclasses(base: type) -> None:
    subclasses: list[type] = base.__subclasses__()
    for subclass in subclasses:
        if subclass not in _patched and "__call__" in vars(subclass):
            _patched.add(subclass)
            patching.around(subclass, "__call__", _nnx_call)
        _patch_subclasses(subclass)


@contextlib.contextmanager
def watching(observer: Observer) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if hasattr(sys.modules.get("flax.linen"), "intercept_methods"):
            stack.enter_context(sys.modules["flax.linen"].intercept_methods(_linen_call))
        if "flax.nnx" in sys.modules:
            _patch_subclasses(sys.modules["flax.nnx"].Module)
        _observers.append(observer)
        stack.callback(_observers.pop)
        yield
