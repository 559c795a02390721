"""Shampoo, grafted on AdaGrad. workloads/README.md has the formulas."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

MOMENTUM = 0.9
START_STEP = 3
EPSILON = 1e-6
LARGEST_PRECONDITIONED_AXIS = 2048  # An SVD of size 4096 takes minutes.
LARGEST_AXIS = 6656


class Slots(NamedTuple):
    """One parameter's state. The dictionaries have an entry for each preconditioned axis."""

    accumulator: jax.Array
    diagonal_momentum: jax.Array
    shampoo_momentum: jax.Array
    statistics: dict[str, jax.Array]
    preconditioner: dict[str, jax.Array]


class ShampooState(NamedTuple):
    count: jax.Array
    slots: Any


def _merged_shape(path: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Flax gives attention heads an axis, which would get a preconditioner of its own."""
    layer = path[-2].key if len(path) > 1 else None
    if layer in ("query", "key", "value"):
        return (*shape[:-2], math.prod(shape[-2:]))
    if layer == "out" and len(shape) == 3:
        return (math.prod(shape[:2]), shape[2])
    return shape


def _preconditioned_axes(shape: tuple[int, ...]) -> dict[str, int]:
    if len(shape) < 2 or max(shape) > LARGEST_AXIS:
        return {}
    return {f"axis{i}": i for i, n in enumerate(shape) if 1 < n <= LARGEST_PRECONDITIONED_AXIS}


@functools.partial(jax.jit, static_argnums=1)
def _inverse_root(statistics: jax.Array, power: int) -> jax.Array:
    with jax.enable_x64():
        damped = statistics.astype(jnp.float64) + EPSILON * jnp.eye(len(statistics))
        u, values, vt = jnp.linalg.svd(damped)
        return ((u * jnp.maximum(values, EPSILON) ** (-1 / power)) @ vt).astype(jnp.float32)


def _initial_slots(path: Any, parameter: jax.Array) -> Slots:
    shape = _merged_shape(path, parameter.shape)
    squares = {name: jnp.zeros((shape[i],) * 2) for name, i in _preconditioned_axes(shape).items()}
    return Slots(*(jnp.zeros_like(parameter) for _ in range(3)), squares, dict(squares))


def _next_slots(path: Any, gradient: jax.Array, slots: Slots) -> Slots:
    merged = direction = gradient.reshape(_merged_shape(path, gradient.shape))
    axes = _preconditioned_axes(merged.shape)
    statistics, roots = {}, {}
    for name, axis in axes.items():
        rows = jnp.moveaxis(merged, axis, 0).reshape(merged.shape[axis], -1)
        statistics[name] = slots.statistics[name] + rows @ rows.T
        roots[name] = _inverse_root(statistics[name], 2 * len(axes))
        direction = jnp.moveaxis(jnp.tensordot(direction, roots[name], (axis, 0)), -1, axis)
    accumulator = slots.accumulator + gradient**2
    diagonal = gradient / jnp.sqrt(accumulator + 1e-30)
    direction = direction.reshape(gradient.shape) if axes else diagonal
    return Slots(
        accumulator,
        MOMENTUM * slots.diagonal_momentum + (1 - MOMENTUM) * diagonal,
        MOMENTUM * slots.shampoo_momentum + (1 - MOMENTUM) * direction,
        statistics,
        roots,
    )


def _update(slots: Slots, blend: jax.Array) -> jax.Array:
    diagonal, direction = slots.diagonal_momentum, slots.shampoo_momentum
    if not slots.statistics:
        return diagonal
    grafted = direction * (jnp.linalg.norm(diagonal) / (jnp.linalg.norm(direction) + 1e-16))
    return (1 - blend) * diagonal + blend * grafted


def shampoo(learning_rate: float) -> optax.GradientTransformation:
    def init(params: Any) -> ShampooState:
        return ShampooState(
            jnp.zeros([], jnp.int32), jax.tree.map_with_path(_initial_slots, params)
        )

    def update(grads: Any, state: ShampooState, params: Any = None) -> tuple[Any, ShampooState]:
        count = state.count + 1
        blend = jnp.clip(count / START_STEP - 1, 0, 1)
        slots = jax.tree.map_with_path(_next_slots, grads, state.slots)
        updates = jax.tree.map(lambda _, own: _update(own, blend), grads, slots)
        return updates, ShampooState(count, slots)

    return optax.chain(optax.GradientTransformation(init, update), optax.scale(-learning_rate))
