"""Equinox takes a call's arguments apart before JAX sees them, so its own calls are watched."""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any

import jax

from traindiff.core import patching, settings
from traindiff.frameworks.jax import forward, transforms, trees
from traindiff.frameworks.jax.calls import Donation, Facts

_WRAPPERS = {  # and whether each takes a gradient
    "_jit._JitWrapper": False,
    "_vmap_pmap._PmapWrapper": False,
    "_ad._ValueAndGradWrapper": True,
    "_ad._GradWrapper": True,
}


_PLUMBING = ("equinox._", "equinox.internal")  # Its transformations are modules too.
_LASTING = (FunctionType, functools.partial)


class _AllBut:
    def __init__(self, name: str | None) -> None:
        self._name = name

    def __contains__(self, name: object) -> bool:
        return name != self._name


def _donation(wrapper: Any, facts: Facts) -> Donation | None:
    if not getattr(wrapper, "donate_rest", False):
        return None
    spared = 0 if wrapper.donate_first else 1
    return Donation(
        range(spared, sys.maxsize), _AllBut(next(iter(facts.argument_names[:spared]), None))
    )


def _calling(is_gradient: bool, original: Any, wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Wrappers are pytrees, and so are made anew all the time. Their functions last."""
    function = wrapper.__wrapped__
    if is_gradient:
        facts = Facts(function, is_gradient=True)
        leaves = jax.tree_util.tree_leaves(args[:1])
        shapes = trees.shapes_of([x for x in leaves if trees.is_array(x) and trees.is_inexact(x)])
        facts.differentiated = [shapes] if shapes else []
    else:
        facts = transforms.facts_of(function) if isinstance(function, _LASTING) else Facts(function)
    return transforms.run(
        facts, functools.partial(original, wrapper), args, kwargs, _donation(wrapper, facts)
    )


def install(equinox: Any) -> None:
    if not settings.RECORDING:
        return
    forward.watch_modules(equinox.Module, lambda kind: kind.__module__.startswith(_PLUMBING))
    for name, is_gradient in _WRAPPERS.items():
        patching.around(equinox, f"{name}.__call__", functools.partial(_calling, is_gradient))
