"""Gets the loss, the gradients and the layers' values out of a differentiated function.

They leave the compiled program through callbacks, so it needs no edit, though it may round
otherwise than it does unwatched.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from traindiff.core import given, inspection, notes, patching, requests, sites, training
from traindiff.core.request_types import Float64
from traindiff.frameworks.jax import trees
from traindiff.frameworks.jax.inspecting import draws, flax_layers, host, owners
from traindiff.frameworks.jax.inspecting.site import Site

_tracing: list[Site] = []
_trace_key = jax.make_user_context() if hasattr(jax, "make_user_context") else None
_trace_numbers = itertools.count()


@contextlib.contextmanager
def _watching(site: Site) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        _tracing.append(site)
        stack.callback(site.end)
        stack.callback(_tracing.pop)
        if _trace_key is not None and (inspection.may_trace() or inspection.ALIGNING):
            # An inner jit must not share its trace with an evaluation, from before or after.
            stack.enter_context(_trace_key(next(_trace_numbers) if inspection.may_trace() else -1))
        stack.enter_context(site.binds.watching())
        if inspection.may_trace() or inspection.ALIGNING:
            stack.enter_context(flax_layers.watching(site))
        yield


def _site_for(arguments: tuple[Any, ...], chosen: Any) -> Site:
    notes.landmark(what="backward", settings=[], stack=sites.user_stack())
    several = isinstance(chosen, (tuple, list))
    return Site(tuple(arguments[i] for i in chosen) if several else arguments[chosen])


def _pass_on_gradient(site: Site, tree: Any) -> Any:
    leaves, structure = jax.tree_util.tree_flatten(tree)
    if given.has_any("raw ") and all(map(trees.is_inexact, leaves)):
        leaves = host.grafted(leaves, lambda _: [f"raw {each.name}" for each in owners.of(site)])
        tree = jax.tree_util.tree_unflatten(structure, leaves)
    site.send("gradient", [leaf.array for leaf in trees.leaves("", tree, True)])
    return tree


def _in_float64(gradient: Any, /, *arguments: Any, **keywords: Any) -> Any:
    def cast(dtype: Any, leaf: Any) -> Any:
        is_float = trees.is_array(leaf) and jnp.issubdtype(leaf.dtype, jnp.floating)
        return jnp.asarray(leaf).astype(dtype) if is_float else leaf

    result = gradient(
        *jax.tree_util.tree_map(functools.partial(cast, "float64"), arguments), **keywords
    )
    return jax.tree_util.tree_map(functools.partial(cast, "float32"), result)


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
        with _watching(site):
            result = function(*arguments, **keywords)
            loss = result[0] if has_aux else result
            site.ops.add("loss", "", [loss], [])
        training.attempt(site.send, "loss", [loss])
        traced.append(site)
        return result

    gradient = transform(functools.wraps(function)(watched), *args, **options)
    run = functools.partial(_in_float64, gradient) if requests.has(Float64) else gradient

    @functools.wraps(gradient)
    def call(*arguments: Any, **keywords: Any) -> Any:
        result = run(*arguments, **keywords)
        if not traced:
            return result
        with_value = transform.__name__ == "value_and_grad"
        tree = result[1] if with_value else result[0] if has_aux else result
        passed_on = training.attempt(_pass_on_gradient, traced.pop(), tree)
        tree = tree if passed_on is None else passed_on
        return (result[0], tree) if with_value else (tree, result[1]) if has_aux else tree

    return call


def _drawing(name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _tracing:
        return original(*args, **kwargs)
    return draws.aligned(_tracing[-1], name, original, *args, **kwargs)


def install() -> None:
    flax_layers.install()
    if requests.has(Float64):  # Explicit types are then honoured, and all others stay as they are.
        jax.config.update("jax_explicit_x64_dtypes", "allow")
    for name in draws.FUNCTIONS if inspection.ALIGNING else ():
        patching.around(jax.random, name, functools.partial(_drawing, name))
