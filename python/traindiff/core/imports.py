"""Runs code just after the script has imported a module, before it can use it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from traindiff.core import problems, recorder

_waiting: dict[str, list[tuple[Callable[[Any], None], bool]]] = {}
_before: dict[str, Callable[[], None]] = {}
_searching: set[str] = set()


def when_imported(name: str, adapt: Callable[[Any], None], essential: bool = False) -> None:
    """If `adapt` fails, that costs one feature, or the recording if it is `essential`."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    _waiting.setdefault(name, []).append((adapt, essential))
    if name in sys.modules:
        _notify(name)


def around_import(name: str, before: Callable[[], None], after: Callable[[Any], None]) -> None:
    if name not in sys.modules:
        _before[name] = before
        when_imported(name, after)


def _notify(name: str) -> None:
    for adapt, essential in _waiting.pop(name, []):
        try:
            adapt(sys.modules[name])
        except Exception as error:
            text = f"traindiff does not support this version of {name}: {error!r}"
            if essential:
                recorder.fail(text)
            else:
                problems.warn(text)


class _Loader:
    """Stands in for a module's loader until the module runs, and leaves no trace in it."""

    def __init__(self, spec: Any) -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = self._spec.loader = self._loader
        _before.pop(self._spec.name, lambda: None)()
        self._loader.exec_module(module)
        _notify(self._spec.name)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _waiting or name in _searching:
            return None
        _searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            _searching.discard(name)
        if spec is not None and spec.origin and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)
        return spec
