"""Sees the calls of Flax modules, linen and NNX, while a loss function is traced."""

from __future__ import annotations

import contextlib
import itertools
import sys
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import jax

from traindiff.core import imports, inspection, patching, sites, training
from traindiff.frameworks.jax import nnx as nnx_state


class Described(NamedTuple):
    parameters: list[Any]
    path: tuple[str, ...]  # where it has one
    kind: str
    is_library: bool
    settings: list[str]
    stack: list[str]  # of the lines that made it


class Observer(Protocol):
    """Each method returns what the script is to get in place of its last argument."""

    def enter(self, described: Described, arguments: Any) -> Any: ...
    def leave(self, result: Any) -> Any: ...


_FRAMES_OF_A_CONSTRUCTOR = 4
_observers: list[Observer] = []
_patched: set[type] = set()
# Flax copies its modules all the time, so they are known by their class and settings.
_made: dict[tuple[type, tuple[str, ...]], list[str]] = {}
_made_inside: dict[int, tuple[Any, list[str]]] = {}


def _settings(module: Any) -> list[str]:
    own = {k: v for k, v in vars(module).items() if k not in ("name", "parent", "scope")}
    return sorted(inspection.plain_settings(own))


def _on_new_module(module: Any) -> None:
    callers = itertools.islice(traceback.walk_stack(sites.caller()), _FRAMES_OF_A_CONSTRUCTOR)
    is_copy = any(frame.f_code.co_name == "clone" for frame, _ in callers)
    if _observers and not is_copy:
        _made_inside[id(module)] = (module, sites.user_stack())
    if not is_copy:
        _made.setdefault((type(module), tuple(_settings(module))), sites.user_stack())


def _described(module: Any, parameters: list[Any], path: tuple[str, ...]) -> Described:
    settings, kind = _settings(module), type(module)
    stack = _made_inside.get(id(module), (None, _made.get((kind, tuple(settings)), [])))[1]
    is_library = not sites.is_user_file(
        getattr(sys.modules.get(kind.__module__), "__file__", "") or ""
    )
    return Described(parameters, path, kind.__name__, is_library, settings, stack)


def _watched(call: Any, describe: Any, args: Any, kwargs: Any) -> Any:
    observer = _observers[-1]
    given = training.attempt(lambda: observer.enter(describe(), (args, kwargs)))
    args, kwargs = given or (args, kwargs)
    result = call(*args, **kwargs)
    passed_on = training.attempt(lambda: [observer.leave(result)])
    return passed_on[0] if passed_on else result


def _linen_call(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
    module = context.module
    if not _observers or context.method_name != "__call__" or module.scope is None:
        return call(*args, **kwargs)

    def describe() -> Described:
        parameters = jax.tree_util.tree_leaves(module.variables.get("params", {}))
        return _described(module, parameters, module.path)

    return _watched(call, describe, args, kwargs)


def _nnx_call(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _observers:
        return original(module, *args, **kwargs)

    def describe() -> Described:
        nnx = sys.modules["flax.nnx"]
        found = [node for _, node in nnx.iter_graph(module) if isinstance(node, nnx.Param)]
        return _described(module, list(map(nnx_state.array_of, found)), ())

    return _watched(lambda *a, **k: original(module, *a, **k), describe, args, kwargs)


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
        stack.callback(_made_inside.clear)
        yield


def _adapt_linen(linen: Any) -> None:
    patching.before(linen.Module, "__post_init__", _on_new_module)


def _adapt_nnx(nnx: Any) -> None:
    patching.after(type(nnx.Module), "__call__", lambda made, *_, **__: _on_new_module(made))


def install() -> None:
    imports.when_imported("flax.linen", _adapt_linen)
    imports.when_imported("flax.nnx", _adapt_nnx)
