"""One process of a data-parallel JAX training: `jax_processes.py PORT COUNT ID [own-seed]`."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

port, count, process = map(int, sys.argv[1:4])
jax.config.update("jax_cpu_collectives_implementation", "gloo")
address = f"127.0.0.1:{port}"
jax.distributed.initialize(address, count, process, coordinator_bind_address=address)
mesh = Mesh(np.array(jax.devices()), ("data",))


def placed(array, *axes):
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    return jax.make_array_from_process_local_data(sharding, array.astype(np.float32))


random = np.random.default_rng(process if "own-seed" in sys.argv else 0)
params = {
    "hidden": placed(random.normal(size=(8, 16))),
    "out": placed(np.random.default_rng(10 + process).normal(size=16 // count), "data"),
}
optimizer = optax.adam(0.01)
state = jax.jit(optimizer.init)(params)


@jax.jit
def step(params, state, x):
    def loss_of(params):
        return jnp.mean((jnp.tanh(x @ params["hidden"]) @ params["out"] - x[:, 0]) ** 2)

    loss, gradients = jax.value_and_grad(loss_of)(params)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss


data = np.random.default_rng(100 + process)
for _ in range(5):
    params, state, loss = step(params, state, placed(data.normal(size=(16, 8)), "data"))
print(float(loss))
