"""Finds objects that pose as one optimizer and step several, as those that offload or chain do."""

from __future__ import annotations

import functools
import gc
import inspect
import traceback
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import torch

from traindiff.core import patching
from traindiff.frameworks.pytorch import shards, tensors
from traindiff.frameworks.pytorch.optimizers import parameters_of

_DEEPEST = 4  # as in a list of wrappers, each around an optimizer
_LARGEST_CONTAINER = 20_000
_bracketed: set[type] = set()


def _can_step(kind: type) -> bool:
    is_function = isinstance(inspect.getattr_static(kind, "step", None), FunctionType)
    return is_function and not issubclass(kind, torch.nn.Module)


def _held_by(value: Any, steppers: set[int], depth: int = _DEEPEST) -> Iterator[Any]:
    if type(value) in (list, tuple, dict):
        members = value.values() if type(value) is dict else value
    else:
        members = getattr(value, "__dict__", {}).values() if id(type(value)) in steppers else ()
    for member in list(members) if depth > 0 and len(members) <= _LARGEST_CONTAINER else ():
        yield member
        if not (issubclass(type(member), torch.optim.Optimizer) and "state" in vars(member)):
            yield from _held_by(member, steppers, depth - 1)


def _pair_masters(wrapper: Any, updated: set[int]) -> None:
    """One that offloads has a dict between the parameters and the copies that it updates."""
    for table in vars(wrapper).values():
        for pair in table.items() if isinstance(table, dict) else ():
            if (
                all(type(each) in tensors.PLAIN_TYPES for each in pair)
                and pair[0].shape == pair[1].shape
            ):
                parameter, copy = sorted(pair, key=lambda each: id(each) in updated)
                if id(copy) in updated and id(parameter) not in updated:
                    shards.add_twin(copy, parameter)


def _bracket(wrapper: Any, call: Callable[..., Any]) -> None:
    if "step" in vars(wrapper):  # A scheduler has put its own there.
        original = wrapper.step
        wrapper.step = functools.wraps(original)(lambda *a, **k: call(original, *a, **k))
    if type(wrapper) not in _bracketed:
        _bracketed.add(type(wrapper))
        patching.around(type(wrapper), "step", call)


def bracket_all(optimizers: list[Any], call: Callable[..., Any]) -> None:
    """Makes the `step` of each wrapper around several of `optimizers` run through `call`."""
    known = set(map(id, optimizers))
    running = {frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe())}
    objects = gc.get_objects()
    kinds = {id(kind): kind for kind in map(type, objects)}
    steppers = {key for key, kind in kinds.items() if _can_step(kind)}
    for wrapper in [
        each for each in objects if id(type(each)) in steppers and id(each) not in known
    ]:
        held = list(_held_by(wrapper, steppers))
        inner = {id(each): each for each in held if id(each) in known}
        # A trainer has optimizers and a `step` too, but its steps hold passes.
        has_groups = "param_groups" in dir(wrapper)
        has_model = any(issubclass(type(each), torch.nn.Module) for each in held)
        step = inspect.unwrap(inspect.getattr_static(type(wrapper), "step"))
        is_trainer = not has_groups and (has_model or getattr(step, "__code__", None) in running)
        if len(inner) > 1 and not is_trainer:
            _pair_masters(wrapper, {id(p) for each in inner.values() for p in parameters_of(each)})
            _bracket(wrapper, call)
