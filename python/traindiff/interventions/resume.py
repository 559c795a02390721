"""Watches what a resume can lose: the script's own generators, and who restores the global ones."""

from __future__ import annotations

import ast
import sys
from binascii import crc32
from collections.abc import Callable
from types import FrameType
from typing import Any

from traindiff.core import (
    generators,
    imports,
    notes,
    patching,
    sites,
    training,
    variables,
)
from traindiff.core.request_types import Resume

_MOST_GENERATORS = 16

# Adapters add their frameworks' generators, by type, and find those that other objects hold.
state_readers: dict[type, Callable[[Any], Any]] = {}
finders: list[Callable[[str, Any], tuple[str, Any]]] = []


def _fingerprinter(read: Callable[[], Any]) -> Callable[[], int]:
    """Unlike hash(), it gives the same number in every process."""
    return lambda: crc32(repr(read()).encode())


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [(key, _plain(value)) for key, value in sorted(state.items())]
    return state.tolist() if hasattr(state, "tolist") else state


def reader_of(value: Any) -> Callable[[], Any] | None:
    """How to get the state of a generator; None for anything else."""
    kind = type(value)
    random, numpy = map(sys.modules.get, ("random", "numpy.random"))
    if random is not None and kind is random.Random:
        return lambda: value.getstate()
    if numpy is not None and kind is numpy.Generator:
        return lambda: _plain(value.bit_generator.state)
    if numpy is not None and kind is numpy.RandomState:
        return lambda: _plain(value.get_state(legacy=False))
    if kind in state_readers:
        return lambda: _plain(state_readers[kind](value))
    return None


def _watch_own_generators() -> None:
    found: dict[int, tuple[str, Callable[[], Any]]] = {}
    for variable, value in variables.Scope().walk(outermost_first=True):
        name = variable.name
        for find in finders:
            name, value = find(name, value)
        if (reader := reader_of(value)) is not None:
            found.setdefault(id(value), (name, reader))
    for name, reader in sorted(found.values(), key=lambda pair: pair[0])[:_MOST_GENERATORS]:
        if name not in generators.known:
            generator = generators.add(name, lambda _: None, _fingerprinter(reader))
            generator.seeded_by_script = True


def watch_restoring(generator: str, module: str, function: str) -> None:
    def restoring(*_: Any, **__: Any) -> None:
        # Checkpointed activations and fork_rng put a state back too.
        if not training.state.trainers and not sites.module_of(sites.caller()).startswith("torch."):
            notes.restores(generator=generator, at=sites.user_line())

    imports.when_imported(module, lambda loaded: patching.before(loaded, function, restoring))


def _loop_around(frame: FrameType) -> int | None:
    """The first line of the outermost loop that is running in this frame."""
    lines = [
        node.lineno
        for node in ast.walk(ast.parse("".join(sites.source_of(frame.f_code.co_filename))))
        if isinstance(node, (ast.For, ast.While))
        and frame.f_code.co_firstlineno <= node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
    ]
    return min(lines, default=None)


def _note_loop() -> None:
    line = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if sites.is_user_file(frame.f_code.co_filename) and (start := _loop_around(frame)):
            line = frame.f_code.co_filename, start
        frame = frame.f_back
    if line is not None:
        notes.loop(at=line)


def install(_: Resume) -> None:
    training.when_training_starts.append(_note_loop)
    training.when_training_starts.append(_watch_own_generators)
    watch_restoring("python", "random", "setstate")
    watch_restoring("numpy", "numpy.random", "set_state")
