"""What is known of a function that JAX transforms, and of one call of it."""

from __future__ import annotations

import inspect
from collections.abc import Container
from typing import Any, NamedTuple

from traindiff.frameworks.jax.trees import Shapes


class Facts:
    """Learned while a function is traced. They outlast the tracing, which JAX caches."""

    def __init__(self, function: Any, is_gradient: bool = False, is_loop: bool = False) -> None:
        self.name = str(getattr(function, "__name__", ""))
        self.is_gradient = is_gradient
        self.is_loop = is_loop
        self.differentiated: list[Shapes] = []  # the shapes of what it takes gradients of
        self.model = ""  # the class of the first that it calls
        self.returns_state = False  # its results have been passed to a later call
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        self.argument_names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


class Donation(NamedTuple):
    """The arguments whose memory a compiled function takes over."""

    positions: Container[int]
    names: Container[str]


class Call:
    """An outermost call of a transformed function."""

    def __init__(
        self, facts: Facts, args: tuple[Any, ...], kwargs: dict[str, Any], donation: Donation | None
    ) -> None:
        self.facts = facts
        self._donation = donation
        self.args = args
        self.kwargs = kwargs
        self.is_step = False
        self.result: Any = None

    def arguments(self) -> dict[str, Any]:
        names = self.facts.argument_names
        named = {names[i] if i < len(names) else f"arg{i}": arg for i, arg in enumerate(self.args)}
        return {**named, **self.kwargs}

    def donated(self) -> list[Any]:
        if self._donation is None:
            return []
        positions, names = self._donation
        known = self.facts.argument_names
        places = {name: known.index(name) for name in self.kwargs if name in known}
        given = [(i, known[i] if i < len(known) else "", arg) for i, arg in enumerate(self.args)]
        given += [(places.get(name, -1), name, arg) for name, arg in self.kwargs.items()]
        return [value for place, name, value in given if place in positions or name in names]

    def release_arguments(self) -> None:
        self.args, self.kwargs = (), {}
