"""Sees each primitive that a traced function binds, and can swap what it is given."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

try:
    from jax.extend.core import Primitive
except ImportError:
    from jax.core import Primitive

# It is given the primitive, its parameters, its arguments and its result.
Listener = Callable[[Any, Any, Sequence[Any], Any], None]


class Binds:
    def __init__(self, listeners: list[Listener]) -> None:
        self._listeners = listeners
        self.is_paused = False
        self._substitutes: dict[int, tuple[Any, Any]] = {}  # with the old value, which keeps its id

    def substitute(self, old: Any, new: Any) -> None:
        """For all later uses of `old`. A value of an inner trace must not reach an outer one."""
        if isinstance(old, jax.core.Tracer) and getattr(new, "_trace", None) is old._trace:
            self._substitutes[id(old)] = (old, new)

    def latest(self, value: Any) -> Any:
        while id(value) in self._substitutes:
            value = self._substitutes[id(value)][1]
        return value

    def unwatched(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        was_paused, self.is_paused = self.is_paused, True
        try:
            return function(*args, **kwargs)
        finally:
            self.is_paused = was_paused

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        original_bind, original_eval_shape = Primitive.bind, jax.eval_shape

        def bind(primitive: Any, /, *args: Any, **params: Any) -> Any:
            if self.is_paused:
                return original_bind(primitive, *args, **params)
            args = tuple(map(self.latest, args))
            if primitive.name == "shard_map":  # It traces the script's function only now.
                result = original_bind(primitive, *args, **params)
            else:
                result = self.unwatched(original_bind, primitive, *args, **params)
            for listener in self._listeners:
                with contextlib.suppress(
                    Exception
                ):  # It costs only what that listener would learn.
                    listener(primitive, params, args, result)
            return result

        Primitive.bind = bind
        # Flax checks each parameter's shape by tracing its initialiser, which draws numbers.
        jax.eval_shape = functools.partial(self.unwatched, original_eval_shape)
        try:
            yield
        finally:
            Primitive.bind, jax.eval_shape = original_bind, original_eval_shape
            self._substitutes = {}
