"""JAX sides of the pairs in test_compare_frameworks.py."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn


def batches(steps=4):
    random = np.random.default_rng(0)
    for _ in range(steps):
        yield random.normal(size=(16, 8)).astype(np.float32), random.integers(0, 8, 16)


def normal(seed, *shape):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape) / 3, jnp.float32)


def cross_entropy(logits, y):
    return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()


def bare():
    def loss(params, x, y):
        return cross_entropy(jnp.tanh(x @ params["w"].T + params["b"]) @ params["a"], y)

    params = {"w": normal(1, 8, 8), "b": jnp.ones(8), "a": normal(2, 8, 8)}
    gradient = jax.jit(jax.grad(loss))
    for x, y in batches():
        params = jax.tree.map(lambda p, g: p - 0.1 * g, params, gradient(params, x, y))


class Gated(nn.Module):
    dropout: float
    epsilon: float

    @nn.compact
    def __call__(self, x):
        up = nn.Dense(12)(x)
        x = nn.LayerNorm(self.epsilon)(nn.silu(nn.Dense(12)(x)) * up)
        return nn.Dense(8)(nn.Dropout(self.dropout, deterministic=False)(x))


def gated(dropout="0", epsilon="1e-5"):
    model = Gated(float(dropout), float(epsilon))
    key = jax.random.key(0)
    params = jax.jit(model.init)(key, jnp.zeros((1, 8)))
    rate = optax.cosine_decay_schedule(0.01, 8)
    optimizer = optax.chain(optax.clip_by_global_norm(100), optax.adamw(rate, weight_decay=0.1))

    @jax.jit
    def eval_loss(params, x, y):
        return cross_entropy(model.apply(params, x, rngs={"dropout": key}), y)

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def step(params, state, x, y):
        updates, state = optimizer.update(jax.grad(eval_loss)(params, x, y), state, params)
        return optax.apply_updates(params, updates), state

    state = jax.jit(optimizer.init)(params)
    eval_loss(params, *next(batches()))  # The step must not reuse this trace.
    for x, y in batches():
        params, state = step(params, state, x, y)
        print(eval_loss(params, x, y))


def stacked():
    def loss(params, x, y):
        def layer(x, own):
            return jnp.tanh(x @ own["kernel"] + own["bias"]), None

        return cross_entropy(jax.lax.scan(layer, x, params)[0], y)

    optimizer = optax.sgd(0.1, momentum=0.9)

    @functools.partial(jax.pmap, axis_name="devices")
    def step(params, state, x, y):
        gradients = jax.lax.pmean(jax.grad(loss)(params, x, y), "devices")
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state

    params = {"kernel": normal(1, 3, 8, 8), "bias": normal(2, 3, 8)}
    params, state = jax.tree.map(lambda x: jnp.stack([x, x]), (params, optimizer.init(params)))
    for x, y in batches():
        params, state = step(params, state, x.reshape(2, 8, 8), y.reshape(2, 8))


jax.config.update("jax_num_cpu_devices", 2)
globals()[sys.argv[1]](*sys.argv[2:])
