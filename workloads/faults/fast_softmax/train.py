import hashlib

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.default_rng(4)
x = jnp.asarray(rng.normal(size=(200, 30)), jnp.float32)
labels = jax.nn.one_hot(rng.integers(10, size=200), 10)
weights = jnp.asarray(0.1 * rng.normal(size=(30, 10)), jnp.float32)


@jax.jit
def train_step(weights):
    loss, grads = jax.value_and_grad(lambda w: -jnp.mean(labels * jax.nn.log_softmax(x @ w)))(weights)
    return weights - 0.7 * grads, loss


for step in range(1, 9):
    weights, loss = train_step(weights)
    print(f"step {step} loss {float(loss):.4f}")

print("digest", hashlib.sha256(np.asarray(weights).tobytes()).hexdigest())
