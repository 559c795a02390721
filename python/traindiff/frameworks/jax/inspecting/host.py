"""Moves values between a compiled program and the host, through callbacks."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from traindiff.core import given, training


def member() -> Any:
    """The number of the device, among those that a map runs this code on."""
    names: Any = getattr(sys.modules["jax._src.core"], "unsafe_get_axis_names", list)()
    number: Any = np.int32(0)
    for name in names:
        number = number * jax.lax.psum(1, name) + jax.lax.axis_index(name)
    return number


def send(receive: Callable[..., None], arrays: list[Any]) -> None:
    """`receive` is called with the device's number and copies of the arrays."""

    def copied(device: Any, *values: Any) -> None:
        receive(int(device), *(np.array(value) for value in values))

    jax.debug.callback(functools.partial(training.attempt, copied), member(), *arrays)


def ask(answer: Callable[..., list[Any]], like: list[Any], *arguments: Any) -> list[Any]:
    """`answer` is given the device's number and `arguments`, and returns arrays like those."""
    forms = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in like]

    def answered(device: Any, *values: Any) -> list[Any]:
        return answer(int(device), *values)

    constants = map(jax.lax.stop_gradient, arguments)
    return list(jax.pure_callback(answered, forms, member(), *constants, vmap_method="sequential"))


def given_array(key: str, step: int | None = None) -> Any:
    value = given.find(key, step)
    return value and np.frombuffer(value.data, jnp.dtype(value.dtype)).reshape(value.shape)


def grafted(arrays: list[Any], keys: Callable[[int], list[str]]) -> list[Any]:
    """The arrays with the values that the launcher gives under `keys(device)`, where it does."""
    forms = [(each.shape, each.dtype) for each in arrays]

    def answer(device: int, _: Any) -> list[Any]:
        found = training.attempt(lambda: list(map(given_array, keys(device)))) or [None] * len(
            forms
        )
        return [
            value.reshape(shape).astype(dtype)
            if value is not None and value.size == np.prod(shape)
            else np.full(shape, np.nan, dtype)
            for value, (shape, dtype) in zip(found, forms)
        ]

    # Without an argument that changes, the call could be lifted out of a loop.
    values = ask(answer, arrays, jnp.sum(arrays[0]))
    return [
        jnp.where(jnp.isnan(value), own, value + (own - jax.lax.stop_gradient(own)))
        for value, own in zip(values, arrays)
    ]


def replace_in_place(array: Any, value: Any) -> None:
    """The script's own variables hold the arrays too."""
    if isinstance(array, np.ndarray):
        np.copyto(array, value)
        return
    with jax.ensure_compile_time_eval():
        # From a copy on the device, because memory that NumPy owns cannot be donated.
        placed = jax.device_put(value, array.sharding if array.committed else None)
        array._replace_with(jax.device_put(placed, may_alias=False))
    getattr(array, "__dict__", {}).pop("addressable_shards", None)  # They are cached.
