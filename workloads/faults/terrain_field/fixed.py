"""Fit a coordinate network to an elevation map."""

import hashlib
import random

import flax.linen as nn
import jax
import numpy as np
import optax
from encoders_fixed import fourier
from flax.training.train_state import TrainState


def survey(count):
    points = np.random.rand(count, 2)
    height = np.sin(5 * points[:, :1]) * np.cos(3 * points[:, 1:])
    return fourier(points), height.astype(np.float32)


@jax.jit
def fit(state, features, height):
    def loss_fn(params):
        return optax.l2_loss(state.apply_fn(params, features), height).mean()

    loss, grads = jax.value_and_grad(loss_fn)(state.params)
    return state.apply_gradients(grads=grads), loss


def main(seed=31):
    print(f"run {random.choice(['alpine', 'coastal', 'desert'])}-{random.randrange(1000)}")
    random.seed(seed)
    np.random.seed(seed)
    model = nn.Sequential([nn.Dense(24), nn.gelu, nn.Dense(1)])
    params = jax.jit(model.init)(jax.random.key(seed, impl="rbg"), np.zeros((1, 32), np.float32))
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(0.01))
    for step in range(1, 11):
        state, loss = fit(state, *survey(128))
        print(f"step {step} loss {float(loss):.4f}")

    weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(state.params))
    print("digest", hashlib.sha256(weights).hexdigest())


if __name__ == "__main__":
    main()
