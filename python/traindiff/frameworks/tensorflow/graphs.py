"""Remembers what the functions that TensorFlow traces will do when they are called."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import Any

_ATTRIBUTE = "_traindiff_facts"


class Facts:
    def __init__(self) -> None:
        self.optimizers: dict[int, Any] = {}
        self.variables: dict[int, Any] = {}  # that it differentiates or updates


def is_tracing() -> bool:
    return not sys.modules["tensorflow"].executing_eagerly()


def facts_of(graph: Any) -> Facts | None:
    """None for a function that does no training."""
    facts: Facts | None = getattr(graph, _ATTRIBUTE, None)
    return facts


def enclosing() -> Iterator[Any]:
    """The graph of the function that is being traced, and of those around it."""
    graph = sys.modules["tensorflow"].compat.v1.get_default_graph()
    while getattr(graph, "building_function", False):
        yield graph
        graph = getattr(graph, "outer_graph", None)


def tell_enclosing(optimizers: Iterable[Any], variables: Iterable[Any]) -> None:
    for graph in enclosing():
        facts = facts_of(graph) or Facts()
        setattr(graph, _ATTRIBUTE, facts)
        facts.optimizers.update({id(each): each for each in optimizers})
        facts.variables.update({id(each): each for each in variables})
