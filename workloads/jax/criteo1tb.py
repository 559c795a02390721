"""DLRM, which predicts clicks from 13 numbers and 26 ids."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from layers import xavier
from synthetic import Synthetic
from training import Batch, Workload, main

NUMBERS, IDS = 13, 26
xavier_normal = nn.initializers.variance_scaling(1, "fan_avg", "normal")


def dense(width: int, kernel_init: nn.initializers.Initializer) -> nn.Dense:
    return nn.Dense(width, kernel_init=kernel_init, bias_init=nn.initializers.normal(width**-0.5))


class DLRM(Workload):
    rows: int = 4_194_304
    bottom: tuple[int, ...] = (512, 256, 128)
    top: tuple[int, ...] = (1024, 1024, 512, 256)

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        return {
            "numbers": data.uniform(size, NUMBERS),
            "ids": data.integers(0, 2**24, size, IDS),
            "clicks": data.integers(0, 2, size).astype(np.float32),
        }

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        x = batch["numbers"]
        for width in self.bottom:
            x = nn.relu(dense(width, xavier)(x))
        table_init = nn.initializers.uniform(self.rows**-0.5)
        table = nn.Embed(self.rows, self.bottom[-1], embedding_init=table_init)
        features = jnp.concatenate([x[:, None], table(batch["ids"] % self.rows)], axis=1)
        rows, columns = np.triu_indices(1 + IDS)
        x = jnp.concatenate([x, (features @ features.mT)[:, rows, columns]], axis=1)
        for width in self.top:
            x = nn.relu(dense(width, xavier_normal)(x))
        return dense(1, xavier_normal)(x)[:, 0]

    @nn.nowrap
    def loss(self, logits: jax.Array, batch: Batch) -> jax.Array:
        return optax.sigmoid_binary_cross_entropy(logits, batch["clicks"]).mean()


if __name__ == "__main__":
    main(full=DLRM(), small=DLRM(rows=4096, bottom=(64, 32, 16), top=(128, 128, 64, 32)))
