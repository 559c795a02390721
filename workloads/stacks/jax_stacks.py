"""Four updates with Equinox or sharded arrays: `jax_stacks.py STACK [weight@2|weight@exit]`."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

UPDATES = 4
OPTIMIZER = optax.adam(1e-2)


def flipped(array: Any) -> Any:
    """In the last value, which the last device holds."""
    host = np.array(array)
    host.reshape(-1).view(np.uint32)[-1] ^= 16  # The next update could round the lowest away.
    return jax.device_put(host, array.sharding)


def batches(flip: str) -> Any:
    """Each with whether to flip a bit after its update."""
    random = np.random.default_rng(0)
    for done in range(1, UPDATES + 1):
        when = "exit" if done == UPDATES else done
        yield random.normal(size=(8, 16)).astype("float32"), flip == f"weight@{when}"


def equinox(flip: str, compiled: bool = True) -> None:
    import equinox as eqx

    def step(model: Any, state: Any, x: Any) -> Any:
        loss, grads = eqx.filter_value_and_grad(lambda it: jnp.mean(jax.vmap(it)(x) ** 2))(model)
        updates, state = OPTIMIZER.update(grads, state)
        return eqx.apply_updates(model, updates), state, loss

    take_step = eqx.filter_jit(step, donate="all") if compiled else step
    model = eqx.nn.MLP(16, 4, 16, 1, key=jax.random.key(0))
    state = OPTIMIZER.init(eqx.filter(model, eqx.is_array))
    for x, flips in batches(flip):
        model, state, _ = take_step(model, state, jnp.asarray(x))
        if flips:
            model = eqx.tree_at(lambda it: it.layers[1].weight, model, replace_fn=flipped)


def sharded(flip: str) -> None:
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
    splits = {"body": ("data", "model"), "head": (None, "model")}
    params = {
        name: jax.device_put(
            jax.random.normal(jax.random.key(seed), (16, 16)),
            NamedSharding(mesh, PartitionSpec(*axes)),
        )
        for seed, (name, axes) in enumerate(splits.items())
    }
    state = OPTIMIZER.init(params)

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def step(params: Any, state: Any, x: Any) -> Any:
        loss, grads = jax.value_and_grad(
            lambda p: jnp.mean((jnp.tanh(x @ p["body"]) @ p["head"]) ** 2)
        )(params)
        updates, state = OPTIMIZER.update(grads, state)
        return optax.apply_updates(params, updates), state, loss

    for x, flips in batches(flip):
        params, state, _ = step(
            params, state, jax.device_put(x, NamedSharding(mesh, PartitionSpec("data")))
        )
        if flips:
            params = {**params, "head": flipped(params["head"])}


if __name__ == "__main__":
    stacks = {
        "equinox": equinox,
        "equinox_eager": functools.partial(equinox, compiled=False),
        "sharded": sharded,
    }
    stacks[sys.argv[1]]("".join(sys.argv[2:]))
