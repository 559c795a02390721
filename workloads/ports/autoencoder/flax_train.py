"""The autoencoder of torch_train.py, in Flax NNX."""

import jax
import jax.numpy as jnp
import optax
from data import batches
from flax import nnx


class Autoencoder(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.down1 = nnx.Conv(1, 8, (3, 3), strides=2, padding=1, rngs=rngs)
        self.down2 = nnx.Conv(8, 16, (3, 3), strides=2, padding=1, rngs=rngs)
        self.up1 = nnx.ConvTranspose(16, 8, (4, 4), strides=(2, 2), rngs=rngs)
        self.output = nnx.ConvTranspose(8, 1, (4, 4), strides=(2, 2), rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        code = nnx.silu(self.down2(nnx.silu(self.down1(x))))
        return nnx.sigmoid(self.output(nnx.silu(self.up1(code))))


@nnx.jit
def train_step(model: Autoencoder, optimizer: nnx.Optimizer, x: jax.Array) -> jax.Array:
    def loss_fn(model: Autoencoder) -> jax.Array:
        return jnp.mean(optax.squared_error(model(x), x))

    loss, grads = nnx.value_and_grad(loss_fn)(model)
    optimizer.update(model, grads)
    return loss


model = Autoencoder(nnx.Rngs(0))
optimizer = nnx.Optimizer(model, optax.adam(2e-3), wrt=nnx.Param)

for i, pictures in enumerate(batches(10), 1):
    loss = train_step(model, optimizer, jnp.asarray(pictures[..., None]))
    print(f"[{i}] mse={loss:.5f}")
