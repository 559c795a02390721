"""Shows the forward passes of Flax's models. Their training is seen through JAX."""

from __future__ import annotations

import sys
from typing import Any

import jax

from traindiff.core import imports, patching, settings
from traindiff.frameworks.jax import forward
from traindiff.passes import calls
from traindiff.passes.model import Layer


def _linen_layer(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
    module, layers = context.module, forward.current_layers()
    if layers is None or context.method_name != "__call__" or module.scope is None:
        return call(*args, **kwargs)
    own = [
        it
        for each in module.variables.values()
        for it in each.values()
        if isinstance(it, jax.Array)
    ]
    layer = Layer(".".join(module.path), module, forward.made_at(module), own)
    return layers.watcher.around(layer, call, args, kwargs)


def _apply(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if forward.current_layers() is None:
            return original(module, *args, **kwargs)
        with sys.modules["flax.linen"].intercept_methods(_linen_layer):
            return original(module, *args, **kwargs)

    # The variables stand where the module's own method has `self`.
    return forward.call_model(module, run, args, kwargs, getattr(type(module), "__call__", None))  # noqa: B004


def _adapt_linen(linen: Any) -> None:
    patching.around(linen.Module, "apply", _apply)
    if calls.IS_STUDIED:
        patching.before(linen.Module, "__post_init__", forward.note_origin)


def _adapt_nnx(nnx: Any) -> None:
    forward.watch_modules(nnx.Module)
    # JAX sees the call only after its models have been taken apart, and returned as results.
    jitted = calls.watched(
        lambda it: None if forward.tracing.facts else forward.Call(signature_of=it.fun)
    )
    patching.around(nnx, "transforms.compilation.JitWrapped.__call__", jitted, optional=True)


def install(flax: Any) -> None:
    if settings.RECORDING:
        imports.when_imported("flax.linen", _adapt_linen)
        imports.when_imported("flax.nnx", _adapt_nnx)
