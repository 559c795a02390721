"""Shows the layers and ops of a forward pass to whoever studies it."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from traindiff.core import patching, sites, training
from traindiff.core.naming import Names
from traindiff.frameworks.pytorch import modules, private
from traindiff.frameworks.pytorch.watching import Watching
from traindiff.passes.model import Layer, Watcher

_made: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()


def _on_new_module(module: Any, *_: Any, **__: Any) -> None:
    if not private.is_compiling() and type(module).__hash__ is torch.nn.Module.__hash__:
        _made.setdefault(module, sites.user_stack())


def note_origins() -> None:
    patching.before(torch.nn.Module, "__init__", _on_new_module)


def _own_weights(module: Any) -> list[Any]:
    found = [*module._parameters.values(), *module._buffers.values()]
    return [each for each in found if each is not None and each.is_floating_point()]


class Layers:
    """Names each module by its path in the first model that holds it."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._names: dict[int, tuple[str, Any]] = {}
        self._roots = Names()

    def _name_of(self, module: Any) -> str:
        if id(module) not in self._names:
            start = f"{self._roots.unique(type(module).__name__)}." if self._names else ""
            for prefix, part in modules.walk(module, start, set(self._names)):
                self._names[id(part)] = (prefix.removesuffix("."), part)
        return self._names[id(module)][0]

    def call(self, original: Any, module: Any, args: Any, kwargs: Any) -> Any:
        name = self._name_of(module)
        if modules.unwrapped(module) is not module:
            return original(module, *args, **kwargs)
        is_known = type(module).__hash__ is torch.nn.Module.__hash__
        layer = Layer(name, module, _made.get(module, []) if is_known else [], _own_weights(module))
        return self._watcher.around(layer, lambda *a, **k: original(module, *a, **k), args, kwargs)


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Compiled code shows no layers."""
    can_stop = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    with torch.compiler.set_stance("force_eager") if can_stop else contextlib.nullcontext():
        yield


def _draws(op: Any, args: Any) -> bool:
    """Dropout and attention have the tag whether or not they draw."""
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    named = {each.name: value for each, value in zip(op._schema.arguments, args)}
    if "attention" in op.__name__:
        return bool(named.get("dropout_p"))
    return all(named.get(name, True) for name in ("train", "p", "dropout"))


class Ops(Watching):
    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._watcher = watcher

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        training.in_passing(
            self._watcher.on_op,
            op._schema.name,
            (args, kwargs),
            result,
            op.is_view,
            _draws(op, args),
        )
        return result
