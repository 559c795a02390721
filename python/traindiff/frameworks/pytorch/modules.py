"""Knows the live modules, and which of them are not part of another."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from traindiff.core import settings, sites
from traindiff.frameworks.pytorch import cuda, private, tensors

# Wrappers whose attribute is no part of a tensor's name.
_WRAPPED_AS = {
    "DistributedDataParallel": "module",
    "DataParallel": "module",
    "DeepSpeedEngine": "module",
    "DeepSpeedHybridEngine": "module",
    "PipelineEngine": "module",
    "OptimizedModule": "_orig_mod",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
    "CheckpointWrapper": "_checkpoint_wrapped_module",
}


def _wrapped_as(module: Any) -> str | None:
    return _WRAPPED_AS.get(type(module).__name__)


def without_wrappers(name: str) -> str:
    """For a name that a library has put together. Only private attributes are surely wrappers'."""
    inner = {attribute for attribute in _WRAPPED_AS.values() if attribute.startswith("_")}
    return ".".join(part for part in name.split(".") if part not in inner)


def _children(module: Any) -> list[tuple[str, Any]]:
    children = module.__dict__.get("_modules", {})
    return [(name, child) for name, child in children.items() if child is not None]


def unwrapped(module: Any) -> Any:
    inner = dict(_children(module)).get(_wrapped_as(module) or "")
    return module if inner is None else unwrapped(inner)


def walk(module: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Like named_modules, with prefixes that end in a dot and without wrappers' names."""
    if id(module) in seen or "_parameters" not in module.__dict__:
        return
    seen.add(id(module))
    yield prefix, module
    for name, child in _children(module):
        yield from walk(child, prefix if name == _wrapped_as(module) else f"{prefix}{name}.", seen)


class Registry:
    """Weak references to the modules that hold state, oldest first."""

    def __init__(self) -> None:
        self.changed = True
        self._modules: dict[int, Any] = {}
        self._origins: dict[int, dict[str, Any]] = {}
        for value in gc.get_objects() if settings.STARTED_LATE else ():
            if issubclass(type(value), torch.nn.Module):
                self.add(value)

    def add(self, module: Any) -> None:
        self.changed = True
        key = id(module)
        if key not in self._modules:
            self._origins[key] = {}
            self._modules[key] = weakref.ref(module, lambda _: self._forget(key))

    def _forget(self, key: int) -> None:
        self._modules.pop(key, None)
        self._origins.pop(key, None)

    def add_parameter(self, module: Any, name: str) -> None:
        self.add(module)
        self._origins[id(module)].setdefault(name, sites.user_line())

    def add_buffer(self, module: Any, name: str, buffer: Any) -> None:
        if name in self._origins.get(id(module), ()):
            return
        self.add(module)
        self._fingerprint(module, name, buffer)

    def fingerprint_buffers(self) -> None:
        """Call it before a forward pass: buffers may have been filled since they were made."""
        for reference in list(self._modules.values()):
            module = reference()
            for name, buffer in getattr(module, "_buffers", {}).items():
                self._fingerprint(module, name, buffer)

    def _fingerprint(self, module: Any, name: str, buffer: Any) -> None:
        real = type(buffer) in tensors.PLAIN_TYPES and not private.is_functional(buffer)
        real = real and not (buffer.is_cuda and cuda.is_lost_in_fork())
        is_readable = real and not (cuda.is_capturing() or private.is_wrapped(buffer))
        self._origins[id(module)][name] = tensors.due_fingerprint([buffer]) if is_readable else None

    def origin(self, module: Any, name: str) -> Any:
        """The line that made a parameter, or the fingerprint that a buffer began with."""
        return self._origins.get(id(module), {}).get(name)

    def roots(self) -> list[Any]:
        self.changed = False
        live = [module for ref in list(self._modules.values()) if (module := ref()) is not None]
        inner = {id(child) for module in live for _, child in _children(module)}
        outermost = [module for module in live if id(module) not in inner]
        # Modules that hold each other have no outermost one: the oldest stands for them.
        reached: set[int] = set()
        roots = [module for module in outermost + live if list(walk(module, "", reached))]
        return list({id(root): root for root in map(unwrapped, roots)}.values())
