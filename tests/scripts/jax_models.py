"""Calls models of Flax and Equinox in 14 ways. With "flax" or "torch", runs one port instead."""

import sys

import numpy as np

ROWS = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
WEIGHTS = [np.random.default_rng(1).normal(size=it).astype("float32") for it in ((3, 5), (5, 2))]

if "torch" in sys.argv:
    import torch

    layers = [torch.nn.Linear(*each.shape, bias=False) for each in WEIGHTS]
    for layer, weight in zip(layers, WEIGHTS):
        layer.weight.data = torch.tensor(weight.T)
    model = torch.nn.Sequential(layers[0], torch.nn.GELU(), layers[1])
    for row in torch.tensor(ROWS):
        model(row[None])
    sys.exit()

import equinox as eqx  # noqa: E402
import jax  # noqa: E402
from flax import linen, nnx  # noqa: E402


class Linen(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = linen.Dense(5, use_bias=False)(x)
        x = linen.gelu(x, approximate="tanh_gelu" in sys.argv)
        return linen.Dense(2, use_bias=False)(x)


model = Linen()
variables = {"params": {f"Dense_{i}": {"kernel": each} for i, each in enumerate(WEIGHTS)}}
jitted = jax.jit(model.apply)
if "softmax" in sys.argv:
    jitted = jax.jit(lambda variables, x: jax.nn.softmax(model.apply(variables, x)))
jitted(variables, ROWS)
if "flax" in sys.argv:
    sys.exit()

in_nnx = nnx.Linear(3, 2, rngs=nnx.Rngs(0))
in_equinox = eqx.nn.MLP(3, 2, 4, 1, key=jax.random.key(0))
around = jax.jit(lambda variables, x: {"logits": model.apply(variables, x)})
nnx_jitted = nnx.jit(lambda model, x: model(x))
filtered = eqx.filter_jit(lambda model, x: jax.vmap(model)(x))
model.init(jax.random.key(0), ROWS)  # Neither of these two is a pass.
jax.jit(lambda x: x + 1)(ROWS)
model.apply(variables, ROWS), jitted(variables, ROWS), in_nnx(ROWS)
in_equinox(ROWS[0]), jax.vmap(in_equinox)(ROWS)
for _ in range(2):  # The second time, nothing is traced.
    around(variables, ROWS), nnx_jitted(in_nnx, ROWS), filtered(in_equinox, ROWS)
    eqx.filter_jit(in_equinox)(ROWS[0])
