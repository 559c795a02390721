"""Estimates soil moisture at three depths from satellite bands."""
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState

BANDS, DEPTHS = 10, 3


class MoistureNet(nn.Module):
    width: int = 24

    @nn.compact
    def __call__(self, bands):
        x = nn.Dense(self.width)(bands)
        x = x + nn.Dense(self.width)(nn.gelu(nn.LayerNorm()(x)))
        return nn.Dense(DEPTHS)(x)


def new_state(seed):
    model = MoistureNet()
    params = jax.jit(model.init)(jax.random.key(seed), jnp.zeros((1, BANDS)))["params"]
    return TrainState.create(apply_fn=model.apply, params=params, tx=optax.adamw(5e-3))


def batches(count, size, seed):
    rng = np.random.default_rng(seed)
    response = np.cos(np.arange(BANDS * DEPTHS)).reshape(BANDS, DEPTHS)
    for _ in range(count):
        bands = rng.normal(size=(size, BANDS))
        moisture = np.tanh(bands @ response / 2) + 0.1 * rng.normal(size=(size, DEPTHS))
        yield bands.astype(np.float32), moisture.astype(np.float32)
