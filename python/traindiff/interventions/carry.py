"""Carries state that a checkpoint lacks from the process that saves it to the one that resumes.

Whenever a process writes a file, it puts aside what its variables have come to hold since its loop
began. A process that has read that file is given some of it as it enters the same loop. The files
lie in the launch's private folder, and no other program's data is ever unpickled.
"""

from __future__ import annotations

import ast
import os
import pickle
from binascii import crc32
from collections import deque
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Literal, NamedTuple

from traindiff.core import generators, notes, settings, sites, variables
from traindiff.core.request_types import Carry
from traindiff.interventions import checksums, resume, tracing
from traindiff.observe import activity

Kind = Literal[
    "gradients",
    "batch",
    "scaler",
    "generator",
    "worker",
    "model",
    "optimizer",
    "schedule",
    "state",
    "value",
]


class Piece(NamedTuple):
    name: str
    kind: Kind
    value: Any
    put: Callable[[Any], Any]


# Adapters add what their frameworks' objects hold. None leaves an object to the others.
finders: list[Callable[[str, Any], list[Piece] | None]] = []

_request = Carry(loop=0, everything=False, keys=())


def _generator_piece(name: str, generator: Any) -> Piece:
    if hasattr(generator, "bit_generator"):
        source = generator.bit_generator
        return Piece(name, "generator", source.state, lambda it: setattr(source, "state", it))
    if hasattr(generator, "getstate"):
        return Piece(name, "generator", generator.getstate(), generator.setstate)
    return Piece(name, "generator", generator.get_state(), generator.set_state)


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "shape") and hasattr(type(value), "dtype")


def _leaves(value: Any, depth: int = 4) -> Iterator[Any]:
    if depth > 0 and isinstance(value, (list, tuple, deque, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth - 1)
    else:
        yield value


def _kind_of_data(value: Any) -> Kind | None:
    """A `batch` is any data with rows; whether it was fetched ahead shows in its line."""
    leaves = list(_leaves(value))
    plain = (type(None), bool, int, float, str, bytes)
    if not all(_is_array(leaf) or isinstance(leaf, plain) for leaf in leaves):
        return None
    return "batch" if any(_is_array(leaf) and leaf.shape for leaf in leaves) else "value"


def _pieces_of(name: str, value: Any, put: Callable[[Any], None]) -> list[Piece] | None:
    for find in finders:
        if (found := find(name, value)) is not None:
            return found
    if resume.reader_of(value) is not None:
        return [_generator_piece(name, value)]
    if hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict"):
        kind: Kind = "scaler" if hasattr(value, "unscale_") else "state"
        kind = "schedule" if hasattr(value, "get_last_lr") else kind
        return [Piece(name, kind, value.state_dict(), value.load_state_dict)]
    data_kind = _kind_of_data(value)
    return None if data_kind is None else [Piece(name, data_kind, value, put)]


def global_generators() -> list[Piece]:
    return [
        Piece(name, "generator", it.replaying.get_state(), it.replaying.set_state)
        for name, it in generators.known.items()
        if it.replaying is not None
    ]


def _pieces_in(scope: variables.Scope) -> dict[str, Piece]:
    pieces = {piece.name: piece for piece in global_generators()}
    for variable in scope.every_variable():
        waiting = [(variable, scope.read(variable))]
        while waiting:
            each, value = waiting.pop()
            found = _pieces_of(each.name, value, lambda it, own=each: scope.write(own, it))  # type: ignore[misc]
            for piece in found or ():
                pieces.setdefault(piece.name, piece)
            if found is None and len(each.path) < 3:
                waiting += variables.members_of(each, value)
    return pieces


def put_aside(label: str, pieces: list[Piece]) -> None:
    stored = {}
    for piece in pieces:
        try:
            stored[piece.name] = (piece.kind, pickle.dumps(piece.value))
        except Exception:  # What cannot be pickled could not be in a checkpoint either.
            continue
    path = os.path.join(settings.SCRATCH, f"carried-{crc32(os.fsencode(label))}")
    with open(f"{path}.part", "wb") as file:
        pickle.dump((label, stored), file)
    os.replace(f"{path}.part", path)


def taken_aside(is_wanted: Callable[[str], bool]) -> dict[str, tuple[Kind, bytes]]:
    """The latest that was put aside under such a label."""
    names = [it for it in settings.real_listdir(settings.SCRATCH) if it.startswith("carried-")]
    paths = [os.path.join(settings.SCRATCH, it) for it in names if not it.endswith(".part")]
    for path in sorted(paths, key=os.path.getmtime, reverse=True):
        with open(path, "rb") as file:
            label, stored = pickle.load(file)
        if is_wanted(label):
            return dict(stored)
    return {}


def offer(name: str, kind: Kind, line: sites.Line | None = None) -> bool:
    """Notes that this was lost, and says whether to carry it over."""
    key = crc32(name.encode())
    notes.carriable(key=key, name=name, kind=kind, at=line)
    return _request.everything or key in _request.keys


def _assignment_ahead(name: str, loop: sites.Line) -> sites.Line | None:
    """The line in the loop that gives the variable its value for the next round."""
    tree = ast.parse("".join(sites.source_of(loop[0])))
    nodes = [it for it in ast.walk(tree) if isinstance(it, (ast.For, ast.While))]
    for node in (it for it in nodes if it.lineno == loop[1]):
        for statement in ast.walk(node):
            if not isinstance(statement, ast.Assign):
                continue
            stored = {
                it.id for to in statement.targets for it in ast.walk(to) if isinstance(it, ast.Name)
            }
            if name in stored:
                return loop[0], statement.lineno
    return None


class _Carrier:
    def __init__(self) -> None:
        self._scope: variables.Scope | None = None
        self._at_start: dict[str, int] = {}

    def on_event(self, frame: FrameType, event: str, _: Any) -> None:
        line = frame.f_code.co_filename, frame.f_lineno
        if event != "line" or self._scope is not None or sites.number_of(line) != _request.loop:
            return
        self._scope = variables.Scope()
        pieces = _pieces_in(self._scope)
        for name, (kind, pickled) in taken_aside(activity.has_read).items():
            value = pickle.loads(pickled)
            if name not in pieces or checksums.checksum(value) == _checksum(pieces[name]):
                continue
            if offer(name, kind, _assignment_ahead(name, line)):
                pieces[name].put(value)
        self._at_start = {name: _checksum(it) for name, it in _pieces_in(self._scope).items()}

    def on_write(self, path: str) -> None:
        if self._scope is not None and not os.path.isdir(path):
            now = _pieces_in(self._scope).values()
            known = [it for it in now if it.name in self._at_start]
            put_aside(path, [it for it in known if _checksum(it) != self._at_start[it.name]])


def _checksum(piece: Piece) -> int:
    return checksums.checksum(piece.value)


def install(request: Carry) -> None:
    global _request
    _request = request
    carrier = _Carrier()
    activity.when_writing.append(carrier.on_write)
    tracing.follow(carrier.on_event)
