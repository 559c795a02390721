"""One Flax training, set up as the words on the command line say. For test_compare_faults.py."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import nnx
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

WORDS = set(sys.argv[1:])
SEED = 5 if "other_seed" in WORDS else 0
RATE = 0.2 if "dropout" in WORDS else 0
DTYPE = jnp.bfloat16 if "bfloat16" in WORDS else None
jax.config.update("jax_num_cpu_devices", 2)


def batches():
    data = np.random.default_rng(1)
    x, y = data.normal(size=(32, 6)).astype(np.float32), data.integers(0, 4, 32)
    for chosen in np.random.default_rng(SEED + 100).permutation(32).reshape(4, 8):
        yield x[chosen], y[chosen]


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        hidden = nn.silu(nn.Dense(16, dtype=DTYPE)(nn.LayerNorm()(x)))
        if "stopped" in WORDS:
            hidden = jax.lax.stop_gradient(hidden)  # stopped
        return x + nn.Dense(10)(nn.Dropout(RATE, deterministic=False)(hidden))


class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        block = nn.remat(Block) if "remat" in WORDS else Block
        return nn.Dense(4)(block(name="block")(nn.Dense(10)(x)))


def cross_entropy(logits, y):
    return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()


def gradient(params, key, x, y):
    def loss(params, key, x, y):
        return cross_entropy(Net().apply(params, x, rngs={"dropout": key}), y)

    if "scan" not in WORDS:
        return jax.grad(loss)(params, key, x, y)
    parts = (jax.random.split(key), x.reshape(2, -1, 6), y.reshape(2, -1))
    each = jax.lax.map(lambda part: jax.grad(loss)(params, *part), parts)
    return jax.tree.map(lambda both: both.mean(0), each)


def train():
    key = jax.random.key(SEED)
    params = jax.jit(Net().init)(key, jnp.zeros((1, 6)))
    optimizer = optax.sgd(0.1, momentum=0.9)

    def step(params, state, key, x, y):
        if "pmap" in WORDS and "one_key" not in WORDS:
            key = jax.random.fold_in(key, jax.lax.axis_index("devices"))
        grads = gradient(params, key, x, y)
        if "summed" in WORDS:
            grads = jax.lax.psum(grads, "devices")  # summed
        elif "pmap" in WORDS:
            grads = jax.lax.pmean(grads, "devices")
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(params, updates), state

    state, mesh = optimizer.init(params), Mesh(jax.devices(), ("devices",))
    if "pmap" in WORDS:
        params, state = jax.tree.map(lambda x: jnp.stack([x, x]), (params, state))
        run = jax.pmap(step, "devices", in_axes=(0, 0, None, 0, 0))
    else:
        run = jax.jit(step)
    if "sharded" in WORDS:
        sharded = functools.partial(jax.device_put, device=NamedSharding(mesh, P("devices")))
        params, state = jax.tree.map(sharded, (params, state))
    for number, (x, y) in enumerate(batches()):
        if "pmap" in WORDS:
            x, y = x.reshape(2, 4, 6), y.reshape(2, 4)
        batch = map(sharded, (x, y)) if "sharded" in WORDS else (x, y)
        params, state = run(params, state, jax.random.fold_in(key, number), *batch)


class Objects(nnx.Module):
    def __init__(self, rngs):
        self.first = nnx.Linear(6, 10, rngs=rngs)
        small = 1e-2 if "epsilon" in WORDS else 1e-6
        self.norm = nnx.LayerNorm(10, epsilon=small, rngs=rngs)  # epsilon
        self.up = nnx.Linear(10, 16, rngs=rngs)
        self.drop = nnx.Dropout(RATE, rngs=rngs)
        self.down = nnx.Linear(16, 10, rngs=rngs)
        self.last = nnx.Linear(10, 4, rngs=rngs)

    def __call__(self, x):
        x = self.first(x)
        return self.last(x + self.down(self.drop(nnx.silu(self.up(self.norm(x))))))


def train_with_nnx():
    model = Objects(nnx.Rngs(SEED))
    optimizer = nnx.Optimizer(model, optax.sgd(0.1, momentum=0.9), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer, x, y):
        optimizer.update(model, nnx.grad(lambda it: cross_entropy(it(x), y))(model))

    for x, y in batches():
        step(model, optimizer, x, y)


def train_with_pytorch():
    import torch

    torch.manual_seed(SEED)
    first, last = torch.nn.Linear(6, 10), torch.nn.Linear(10, 4)
    layers = [
        torch.nn.LayerNorm(10, 1e-6),
        torch.nn.Linear(10, 16),
        torch.nn.SiLU(),
        torch.nn.Dropout(RATE),
    ]
    model = torch.nn.ModuleList(
        [first, torch.nn.Sequential(*layers, torch.nn.Linear(16, 10)), last]
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for x, y in batches():
        hidden = first(torch.from_numpy(x))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            last(hidden + model[1](hidden)), torch.from_numpy(y)
        ).backward()
        optimizer.step()


(train_with_nnx if "nnx" in WORDS else train_with_pytorch if "pytorch" in WORDS else train)()
