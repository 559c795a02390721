"""Remembers the passes and updates that are captured into a CUDA graph, for when it is replayed."""

from __future__ import annotations

import weakref
from typing import Any

from traindiff.core import problems, recorder


class Captured:
    """Holding a tensor keeps the graph from reusing its memory, so a replay can be read."""

    def __init__(self) -> None:
        self.inputs: Any = None
        self.roots: list[Any] = []
        self.leaves: list[Any] = []
        self.optimizers: list[Any] = []


_open: Captured | None = None
_captured: weakref.WeakKeyDictionary[Any, Captured] = weakref.WeakKeyDictionary()


def begin(graph: Any) -> None:
    global _open
    _captured.pop(graph, None)
    _open = Captured()


def end(graph: Any) -> None:
    global _open
    if _open is not None and (_open.roots or _open.optimizers):
        _captured[graph] = _open
    _open = None


def of(graph: Any) -> Captured | None:
    """None for a graph that does not train."""
    return _captured.get(graph)


def _current() -> Captured:
    if _open is None:
        recorder.fail(
            "a step was captured into a CUDA graph that is not a torch.cuda.CUDAGraph, so its "
            "replays cannot be seen"
        )
    return _open or Captured()


def add_input(inputs: Any) -> None:
    if _open is not None and not _open.inputs:
        _open.inputs = [each.detach() for each in inputs if hasattr(each, "detach")]


def add_pass(roots: list[Any], leaves: list[Any]) -> None:
    captured = _current()
    captured.roots += [root.detach() for root in roots]
    captured.leaves += leaves


def add_step(optimizer: Any) -> None:
    optimizers = _current().optimizers
    if optimizer in optimizers:
        problems.warn("a CUDA graph holds several updates, which count as one step")
    else:
        optimizers.append(optimizer)
