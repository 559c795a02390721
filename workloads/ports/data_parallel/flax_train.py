"""The MLP of torch_train.py, with each batch sharded over two devices."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from data import FEATURES, batches
from flax import linen as nn
from flax.training.train_state import TrainState
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 2)


class MLP(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(2):
            x = nn.tanh(nn.Dense(48)(x))
        return nn.Dense(3)(x)


@jax.jit
def train_step(state: TrainState, x: jax.Array, y: jax.Array) -> tuple[TrainState, jax.Array]:
    def loss_fn(params: Any) -> jax.Array:
        return jnp.mean((state.apply_fn(params, x) - y) ** 2)

    loss, grads = jax.value_and_grad(loss_fn)(state.params)
    return state.apply_gradients(grads=grads), loss


def main() -> None:
    mesh = Mesh(jax.devices("cpu"), ("data",))
    model = MLP()
    params = model.init(jax.random.key(3), jnp.zeros((1, FEATURES)))
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.sgd(0.1, 0.9))
    state = jax.device_put(state, NamedSharding(mesh, PartitionSpec()))
    for step, batch in enumerate(batches(10), 1):
        x, y = jax.device_put(batch, NamedSharding(mesh, PartitionSpec("data")))
        state, loss = train_step(state, x, y)
        print(f"step {step}: loss {loss:.4f}")


if __name__ == "__main__":
    main()
