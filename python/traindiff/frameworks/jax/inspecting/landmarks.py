"""Notes the lines at which a JAX script makes its optimizer, reduces over devices, and updates."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import jax

from traindiff.core import imports, inspection, notes, patching, sites

_OPTIMIZERS = [
    "adabelief",
    "adadelta",
    "adafactor",
    "adagrad",
    "adam",
    "adamax",
    "adamw",
    "add_decayed_weights",
    "amsgrad",
    "lamb",
    "lars",
    "lion",
    "radam",
    "rmsprop",
    "scale_by_adam",
    "sgd",
]
_CLIPPING = ("clip", "clip_by_global_norm", "clip_by_block_rms", "adaptive_grad_clip")
_COLLECTIVES = ("psum", "pmean", "pmax", "all_gather", "psum_scatter")


def _settings(function: Any, args: Any, kwargs: Any) -> list[str]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return inspection.plain_settings(bound.arguments)


def _on_optimizer(name: str, function: Any, /, *args: Any, **kwargs: Any) -> None:
    settings = _settings(function, args, kwargs)
    notes.group(step=1, optimizer=name, names=[], settings=settings, stack=sites.user_stack())


def _on_schedule(name: str, function: Any, /, *args: Any, **kwargs: Any) -> None:
    settings = [f"schedule={name}", *_settings(function, args, kwargs)]
    notes.landmark(what="schedule", settings=settings, stack=sites.user_stack())


def _on_clipping(*args: Any, **kwargs: Any) -> None:
    limit = next(iter((*args, *kwargs.values())), None)
    settings = inspection.plain_settings({"clipping limit": limit})
    notes.landmark(what="clip", settings=settings, stack=sites.user_stack())


def _on_collective(name: str, value: Any = None, *_: Any, **__: Any) -> None:
    if sites.is_called_by_user() and not isinstance(value, (int, float)):
        notes.landmark(what="collective", settings=[f"reduction={name}"], stack=sites.user_stack())


def _on_update(*_: Any, **__: Any) -> None:
    notes.landmark(what="update", settings=[], stack=sites.user_stack())


def _adapt_optax(optax: Any) -> None:
    for name, function in list(vars(optax).items()):
        if name in _OPTIMIZERS:
            patching.before(optax, name, functools.partial(_on_optimizer, name, function))
        elif name.endswith("_schedule") and inspect.isfunction(function):
            patching.before(optax, name, functools.partial(_on_schedule, name, function))
        elif name in _CLIPPING:
            patching.before(optax, name, _on_clipping)
    patching.before(optax, "apply_updates", _on_update)


def install() -> None:
    imports.when_imported("optax", _adapt_optax)
    for name in _COLLECTIVES:
        patching.before(jax.lax, name, functools.partial(_on_collective, name))
