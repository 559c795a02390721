"""Trains the soil moisture model on one device."""
import jax
import optax

from soil import batches, new_state

STEPS, BATCH = 6, 32


@jax.jit
def train_step(state, bands, moisture):
    def loss_of(params):
        return optax.huber_loss(state.apply_fn({"params": params}, bands), moisture).mean()

    loss, grads = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=grads), loss


def main():
    state = new_state(seed=4)
    for step, batch in enumerate(batches(STEPS, BATCH, seed=1), 1):
        state, loss = train_step(state, *batch)
        print(f"step {step} loss {float(loss):.8g}")
    bands, moisture = next(batches(1, 64, seed=2))
    guess = state.apply_fn({"params": state.params}, bands)
    print(f"held-out loss {float(optax.huber_loss(guess, moisture).mean()):.8g}")


if __name__ == "__main__":
    main()
