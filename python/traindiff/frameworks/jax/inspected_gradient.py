"""Gets the loss, the gradients and the layers' values out of a differentiated function.

They leave the compiled program through callbacks, so it needs no edit, though it may round
otherwise than it does unwatched.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from traindiff.core import training
from traindiff.core.inspection import MOST_CALLS
from traindiff.frameworks.jax import flax_layers, trees
from traindiff.frameworks.jax.uses import Uses


class Site:
    """One trace of a differentiated function, and what its runs have sent since the last step."""

    def __init__(self, tree: Any) -> None:
        leaves = trees.leaves("", tree, in_optimizer=True)
        self.paths = [leaf.name.removesuffix(".value") for leaf in leaves]
        self.shapes = tuple(leaf.array.shape for leaf in leaves)
        self.layers: list[list[int]] = []  # the leaves of each module that was called, in order
        self.random_ops: list[tuple[str, int]] = []  # with the number of layers before
        self.sent: dict[tuple[str, int], list[list[Any]]] = {}
        self.uses = Uses([leaf.array for leaf in leaves], self._on_random)
        self._indices = {id(leaf.array): index for index, leaf in enumerate(leaves)}

    def send(self, what: str, arrays: list[Any], index: int = 0) -> None:
        def keep(*values: Any) -> None:
            if what in ("loss", "gradient") or wants_layers:
                self.sent.setdefault((what, index), []).append([np.array(v) for v in values])
                if self not in running:
                    running.append(self)

        jax.debug.callback(functools.partial(training.attempt, keep), *arrays)

    def _on_random(self, op: str) -> None:
        self.random_ops.append((op, len(self.layers)))

    def on_module(
        self, parameters: list[Any], path: tuple[str, ...], args: Any, result: Any
    ) -> None:
        own = [self._indices[id(each)] for each in parameters if id(each) in self._indices]
        if parameters and path and not own:  # Under an inner jit they are other objects.
            within = f".{'.'.join(path)}."
            own = [index for index, each in enumerate(self.paths) if within in f".{each}"]
        if not own or own in self.layers[-1:] or self.layers.count(own) >= MOST_CALLS:
            return
        parts = [self.paths[index].split(".") for index in own]
        if max(map(len, parts)) - len(os.path.commonprefix(parts)) > 2:
            return  # Blocks of layers need not end at the same op on both sides.
        for what, value in (("input", args), ("output", result)):
            arrays = filter(trees.is_array, jax.tree_util.tree_leaves(value))
            if (first := next(filter(trees.is_inexact, arrays), None)) is not None:
                self.send(what, [first], len(self.layers))
        self.layers.append(own)


running: list[Site] = []
wants_layers = True
_tracing: list[Site] = []
_trace_key = jax.make_user_context() if hasattr(jax, "make_user_context") else None
_trace_numbers = itertools.count()


def _traced_afresh() -> Any:
    """An inner jit must not share its trace with an evaluation, from before or after."""
    if _trace_key is None or not wants_layers:
        return contextlib.nullcontext()
    return _trace_key(next(_trace_numbers))


def _site_for(arguments: tuple[Any, ...], chosen: Any) -> Site:
    several = isinstance(chosen, (tuple, list))
    return Site(tuple(arguments[i] for i in chosen) if several else arguments[chosen])


def _send_gradient(site: Site, tree: Any) -> None:
    site.send("gradient", [leaf.array for leaf in trees.leaves("", tree, True)])


def inspected(transform: Any, function: Any, /, *args: Any, **options: Any) -> Callable[..., Any]:
    """`transform(function, ...)`, where that is jax.grad or jax.value_and_grad."""
    chosen = args[0] if args else options.get("argnums", 0)
    has_aux = args[1] if len(args) > 1 else options.get("has_aux", False)
    traced: list[Site] = []

    def watched(*arguments: Any, **keywords: Any) -> Any:
        # Within another, it is a derivative that is part of the loss.
        site = None if _tracing else training.attempt(_site_for, arguments, chosen)
        if site is None:
            return function(*arguments, **keywords)
        _tracing.append(site)
        try:
            with (
                _traced_afresh(),
                site.uses.watching(),
                flax_layers.watching(site.on_module if wants_layers else _ignore),
            ):
                result = function(*arguments, **keywords)
        finally:
            _tracing.pop()
        training.attempt(lambda: site.send("loss", [result[0] if has_aux else result]))
        traced.append(site)
        return result

    gradient = transform(functools.wraps(function)(watched), *args, **options)

    @functools.wraps(gradient)
    def call(*arguments: Any, **keywords: Any) -> Any:
        result = gradient(*arguments, **keywords)
        if traced:
            with_value = transform.__name__ == "value_and_grad"
            tree = result[1] if with_value else result[0] if has_aux else result
            training.attempt(_send_gradient, traced.pop(), tree)
        return result

    return call


def _ignore(*_: Any) -> None:
    pass
