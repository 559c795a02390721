"""Wraps JAX's transformations, to see the outermost calls in which a gradient is taken."""

from __future__ import annotations

import functools
import operator
import threading
import types
import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any

import jax

from traindiff.core import (
    framework_names,
    generators,
    inspection,
    notes,
    patching,
    problems,
    sites,
    training,
)
from traindiff.frameworks.jax import forward, trees
from traindiff.frameworks.jax.calls import Call, Donation, Facts
from traindiff.frameworks.jax.inspecting import inspected_gradient, landmarks
from traindiff.frameworks.jax.steps import Steps
from traindiff.passes import calls

_LOOP_WARNING = (
    "a gradient is taken inside a JAX loop (scan, fori_loop or while_loop); all the updates of one "
    "call count as one step"
)


class _Active(threading.local):
    def __init__(self) -> None:
        # The transformed functions that are running, outermost first.
        self.stack: list[Facts] = forward.tracing.facts
        self.call: Call | None = None


_active = _Active()
_steps = Steps()
# By function, as JAX's cache of traces is: jax.jit(step) in a loop is traced only once.
_facts: weakref.WeakKeyDictionary[Any, Facts] = weakref.WeakKeyDictionary()


def facts_of(function: Any) -> Facts:
    known: Facts | None = getattr(function, "__dict__", {}).get("_traindiff_facts")
    try:
        return known or _facts.get(function) or _facts.setdefault(function, Facts(function))
    except TypeError:  # It cannot be hashed, or weakly referred to.
        return Facts(function)


@training.guarded
def _observe(work: Callable[..., None], *args: Any) -> None:
    work(*args)


def _shapes_of(tree: Any) -> trees.Shapes:
    return training.attempt(trees.shapes_of, tree) or ()


def _is_concrete(tree: Any) -> bool:
    return training.attempt(trees.is_traced, tree) is False


def _spread(facts: Facts) -> None:
    """Tells the functions around it that a gradient is taken. One within another is no step."""
    forward.on_gradient()
    for outer in reversed(_active.stack):
        if outer.is_gradient and outer is not facts:
            return
        if outer.is_loop:
            problems.warn(_LOOP_WARNING)
            notes.jax_loop()
        outer.differentiated += [s for s in facts.differentiated if s not in outer.differentiated]
    # The outermost function is still being traced, so nothing has been donated yet.
    if _active.call is not None and not _active.call.is_step:
        _observe(_steps.begin, _active.call)


def run(
    facts: Facts,
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    donation: Donation | None = None,
) -> Any:
    if facts.model:
        forward.on_model(facts.model)
    if calls.active.model is not None or _active.stack or facts.differentiated:
        return _run(facts, function, args, kwargs, donation)
    return calls.call(
        forward.Call(facts.model, function),
        lambda *a, **k: _run(facts, function, a, k, donation),
        args,
        kwargs,
    )


def _run(
    facts: Facts,
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    donation: Donation | None,
) -> Any:
    outermost = not _active.stack
    if outermost:
        call = _active.call = Call(facts, args, kwargs, donation)
        if donation is not None and not facts.differentiated:
            training.in_passing(_steps.before_donation, call.donated())
    try:
        if facts.differentiated:
            _spread(facts)
        _active.stack.append(facts)
        try:
            result = function(*args, **kwargs)
        finally:
            _active.stack.pop()
    finally:
        if outermost:
            _active.call = None
    if outermost and call.is_step:
        call.release_arguments()
    if outermost and call.is_step and _is_concrete(result):
        call.result = result
    elif outermost and _steps.inspector is not None and _is_concrete(result):
        _observe(_steps.inspector.on_other_call, call, result)
    return result


class Staged:
    """A compiled function, or a stage on the way to one. It passes for what it wraps."""

    def __init__(self, inner: Any, facts: Facts, donation: Donation | None) -> None:
        self.__dict__.update(
            _traindiff_inner=inner, _traindiff_facts=facts, _traindiff_donation=donation
        )
        for name in ("__name__", "__qualname__", "__module__", "__doc__", "__wrapped__"):
            if hasattr(inner, name):
                self.__dict__[name] = getattr(inner, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return run(
            self._traindiff_facts, self._traindiff_inner, args, kwargs, self._traindiff_donation
        )

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.__dict__["_traindiff_inner"], name)
        if name not in ("trace", "lower", "compile"):
            return attribute

        def next_stage(*args: Any, **kwargs: Any) -> Staged:
            _active.stack.append(self._traindiff_facts)
            try:
                stage = attribute(*args, **kwargs)
            finally:
                _active.stack.pop()
            return Staged(stage, self._traindiff_facts, self._traindiff_donation)

        return next_stage

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._traindiff_inner)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return operator.getitem, ((self._traindiff_inner,), 0)  # It loads without traindiff.

    def __deepcopy__(self, memo: Any) -> Staged:
        return self

    def __repr__(self) -> str:
        return repr(self._traindiff_inner)


def _is_jaxs_own_call() -> bool:
    return sites.module_of(sites.caller()).startswith("jax.")


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, (int, str)):
        return (value,)
    return tuple(value) if isinstance(value, Collection) else ()


def _staging(original: Any, /, *args: Any, **options: Any) -> Any:
    function = args[0] if args else options.get("fun", options.get("f"))
    if not callable(function):  # as in @jax.jit(static_argnums=1)
        return functools.partial(_staging, original, *args, **options)
    staged = original(*args, **options)
    if _is_jaxs_own_call():
        return staged
    donation = Donation(
        *(_as_tuple(options.get(key)) for key in ("donate_argnums", "donate_argnames"))
    )
    return Staged(staged, facts_of(function), donation if any(donation) else None)


def _mapping(original: Any, /, *args: Any, **options: Any) -> Any:
    mapped = original(*args, **options)
    if not args or _is_jaxs_own_call():
        return mapped
    facts = facts_of(args[0])

    @functools.wraps(mapped)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return run(facts, mapped, arguments, keywords)

    return call


def _differentiating(original: Any, /, *args: Any, **options: Any) -> Any:
    gradient = original(*args, **options)
    if _is_jaxs_own_call():
        return gradient
    if inspection.WANTED and args:
        gradient = inspected_gradient.inspected(original, *args, **options)
    facts = Facts(gradient, is_gradient=True)
    chosen = args[1] if len(args) > 1 else options.get("argnums", 0)
    try:
        positions = [operator.index(chosen)]
    except TypeError:
        positions = (
            [operator.index(each) for each in chosen] if isinstance(chosen, Iterable) else []
        )

    @functools.wraps(gradient)
    def call(*arguments: Any, **keywords: Any) -> Any:
        present = [arguments[i] for i in positions if -len(arguments) <= i < len(arguments)]
        facts.differentiated = [shapes for shapes in map(_shapes_of, present) if shapes]
        return run(facts, gradient, arguments, keywords)

    call.__dict__["_traindiff_facts"] = facts
    return call


def _vjp(original: Any, function: Any, /, *primals: Any, **options: Any) -> Any:
    if _is_jaxs_own_call() or not primals:
        return original(function, *primals, **options)
    facts = Facts(function, is_gradient=True)
    facts.differentiated = [_shapes_of(primals[0])]
    return run(facts, functools.partial(original, function, **options), primals, {})


def _looping(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    bodies = [
        value for value in (*args, *kwargs.values()) if callable(value) and not _shapes_of(value)
    ]
    if not bodies or _is_jaxs_own_call():
        return original(*args, **kwargs)
    facts = facts_of(bodies[-1])
    loop = Facts(original, is_loop=True)
    loop.differentiated = facts.differentiated  # shared, for when the body's trace is cached
    loop.model = facts.model
    result = run(loop, original, args, kwargs)
    facts.model = loop.model
    return result


def _start_afresh() -> None:
    global _steps
    _steps = Steps()


def install() -> None:
    training.when_starting_afresh.append(_start_afresh)
    if inspection.WANTED:
        landmarks.install()
        inspected_gradient.install()
    for name in ("jit", "pmap"):
        patching.around(jax, name, _staging)
    patching.around(jax, "vmap", _mapping)
    patching.around(jax, "shard_map", _mapping, optional=True)
    for name in ("grad", "value_and_grad"):
        patching.around(jax, name, _differentiating)
    patching.around(jax, "vjp", _vjp)
    for name in ("scan", "fori_loop", "while_loop"):
        patching.around(jax.lax, name, _looping)
    for name in framework_names.SEEDING["jax.random"]:
        patching.before(jax.random, name, functools.partial(generators.note_seed, "jax"))
