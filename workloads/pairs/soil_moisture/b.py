"""Trains the soil moisture model with a replica on each of two devices."""
from functools import partial

import jax
import numpy as np
import optax

from soil import batches, new_state

STEPS, BATCH, DEVICES = 6, 32, 2
jax.config.update("jax_num_cpu_devices", DEVICES)


@partial(jax.pmap, axis_name="batch")
def train_step(state, bands, moisture):
    def loss_of(params):
        errors = optax.huber_loss(state.apply_fn({"params": params}, bands), moisture)
        return jax.lax.pmean(errors.mean(), "batch")

    loss, grads = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=grads), loss


def main():
    state = jax.tree.map(lambda x: np.stack([x] * DEVICES), new_state(seed=4))
    for step, batch in enumerate(batches(STEPS, BATCH, seed=1), 1):
        state, loss = train_step(state, *(x.reshape(DEVICES, -1, x.shape[1]) for x in batch))
        print(f"step {step} loss {float(np.asarray(loss)[0]):.8g}")
    params = jax.tree.map(lambda x: x[0], jax.device_get(state.params))
    bands, moisture = next(batches(1, 64, seed=2))
    guess = state.apply_fn({"params": params}, bands)
    print(f"held-out loss {float(optax.huber_loss(guess, moisture).mean()):.8g}")


if __name__ == "__main__":
    main()
