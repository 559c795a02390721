"""Finds objects among the script's variables: to name them, and to see their last values."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from traindiff.core import framework_names, libraries, sites

_FRAMEWORKS = frozenset(framework_names.PACKAGES)
_LARGEST_CONTAINER = 1000
_DEEPEST = 3
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED


class Variable(NamedTuple):
    namespace: int  # an index into its Scope
    path: tuple[Any, ...]

    @property
    def name(self) -> str:
        path = self.path[1:] if self.path[0] == "self" and len(self.path) > 1 else self.path
        return ".".join(map(str, path))


def _members(value: Any) -> dict[Any, Any]:
    """The contents of a plain container, or the attributes of one of the script's objects."""
    kind = type(value)
    if issubclass(kind, (dict, list, tuple)):
        if len(value) > _LARGEST_CONTAINER:
            return {}
        if issubclass(kind, dict):
            return {key: item for key, item in dict.items(value) if isinstance(key, (str, int))}
        return dict(enumerate(value))
    home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    own = kind.__module__ == "__main__" or sites.is_user_file(home)
    if (own or kind.__name__.endswith("Namespace")) and not issubclass(kind, (type, ModuleType)):
        return getattr(value, "__dict__", {})
    return {}


def members_of(variable: Variable, value: Any) -> list[tuple[Variable, Any]]:
    members = list(_members(value).items())
    return [(Variable(variable.namespace, (*variable.path, key)), item) for key, item in members]


def locals_of(frame: FrameType) -> Any:
    """Before Python 3.13, f_locals leaves a dict on the frame that keeps deleted objects alive."""
    snapshot, code = frame.f_locals, frame.f_code
    is_ours_alone = sys.getrefcount(snapshot) == 3  # unless the script holds its locals()
    if type(snapshot) is not dict or not code.co_flags & _IS_FUNCTION or frame.f_trace:
        return snapshot
    values = dict(snapshot)
    for name in code.co_varnames + code.co_cellvars + code.co_freevars if is_ours_alone else ():
        snapshot.pop(name, None)
    return values


def _without_resources(values: dict[Any, Any], depth: int = _DEEPEST) -> dict[Any, Any]:
    """Of a trainer that could be closed, only its members are kept."""
    kept = {}
    for name, value in list(values.items()):
        if not hasattr(type(value), "close") and not hasattr(type(value), "__del__"):
            kept[name] = value
        elif depth > 1 and (members := _members(value)):
            kept[name] = SimpleNamespace()
            vars(kept[name]).update(_without_resources(members, depth - 1))
    return kept


class Scope:
    """The script's frames at one moment, innermost first, then their modules' globals.

    Holding a frame keeps its variables readable after its function has returned.
    """

    def __init__(self) -> None:
        frames = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            path = frame.f_code.co_filename
            foreign = libraries.is_agent(path) or libraries.is_standard_library(path)
            if not foreign and sites.module_of(frame).partition(".")[0] not in _FRAMEWORKS:
                frames.append(frame)
            frame = frame.f_back
        self.call_site = tuple((frame.f_code, frame.f_lasti) for frame in frames)
        functions = [frame for frame in frames if frame.f_code.co_name != "<module>"]
        modules = {id(frame.f_globals): frame.f_globals for frame in frames}
        script = getattr(sys.modules.get("__main__"), "__dict__", {})  # At exit it has no frame.
        modules.setdefault(id(script), script)
        self._namespaces: list[Any] = [*functions, *modules.values()]

    @property
    def frame_count(self) -> int:
        return sum(isinstance(namespace, FrameType) for namespace in self._namespaces)

    def shared_with(self, earlier: Scope) -> Scope:
        """Without the frames of functions that have been called since. Variables stay valid."""
        known = set(map(id, earlier._namespaces))
        outer = copy.copy(self)
        outer._namespaces = [
            {} if isinstance(each, FrameType) and id(each) not in known else each
            for each in self._namespaces
        ]
        return self if outer.frame_count == self.frame_count else outer

    def _namespace(self, index: int) -> Any:
        namespace = self._namespaces[index]
        return locals_of(namespace) if isinstance(namespace, FrameType) else namespace

    def walk(self, outermost_first: bool = False) -> Iterator[tuple[Variable, Any]]:
        """Every variable and what it contains, the shallowest first. An object comes once."""
        order = range(len(self._namespaces))
        level: list[tuple[Variable, Any]] = [
            (Variable(index, (name,)), value)
            for index in (reversed(order) if outermost_first else order)
            for name, value in list(self._namespace(index).items())
            if not str(name).startswith("__")
        ]
        seen = set()
        for _ in range(_DEEPEST):
            deeper: list[tuple[Variable, Any]] = []
            for variable, value in level:
                if id(value) in seen:
                    continue
                seen.add(id(value))
                yield variable, value
                if len(deeper) < 20 * _LARGEST_CONTAINER:
                    deeper += members_of(variable, value)
            level = deeper

    def every_variable(self) -> list[Variable]:
        return [
            Variable(index, (name,))
            for index in range(len(self._namespaces))
            for name in list(self._namespace(index))
            if not str(name).startswith("__")
        ]

    def write(self, variable: Variable, value: Any) -> None:
        *outer, key = variable.path
        namespace = self._namespaces[variable.namespace]
        if outer:
            holder = self.read(Variable(variable.namespace, tuple(outer)))
            if not isinstance(holder, tuple):
                (holder if isinstance(holder, (dict, list)) else vars(holder))[key] = value
        elif isinstance(namespace, FrameType):
            import ctypes

            namespace.f_locals[key] = value
            if sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(namespace), 0)
        else:
            namespace[key] = value

    def read(self, variable: Variable) -> Any:
        """Its value now, or None."""
        if variable.namespace >= len(self._namespaces):
            return None
        value = self._namespace(variable.namespace).get(variable.path[0])
        for key in variable.path[1:]:
            value = _members(value).get(key)
        return value

    def release_finished_frames(self) -> None:
        running = set()
        for innermost in sys._current_frames().values():
            frame: FrameType | None = innermost
            while frame is not None:
                running.add(frame)
                frame = frame.f_back
        for index, namespace in enumerate(self._namespaces):
            if isinstance(namespace, FrameType) and namespace not in running:
                self._namespaces[index] = _without_resources(namespace.f_locals)


_kept: Scope | None = None


def keep(scope: Scope | None) -> None:
    """Says that `scope` is held for later."""
    global _kept
    _kept = scope


def release_finished_frames() -> None:
    """Lets a file that only a finished function held be closed, as it would be without us."""
    if _kept is not None:
        _kept.release_finished_frames()
