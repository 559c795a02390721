"""`jax_train.py UNTIL [FORGOTTEN]`: a training that resumes whenever it finds last.pkl."""

import os
import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax

optimizer = optax.adam(0.01)
batches = np.random.default_rng(0).normal(size=(10, 16, 8)).astype(np.float32)
params = {"weights": jnp.eye(8) * 0.5}
run = {"params": params, "opt_state": optimizer.init(params), "key": jax.random.PRNGKey(0)}
done = 0
if os.path.exists("last.pkl"):
    with open("last.pkl", "rb") as file:
        done, saved = pickle.load(file)
    run.update({name: value for name, value in saved.items() if name not in sys.argv})


@jax.jit
def step(params, opt_state, key, x):
    key, dropout = jax.random.split(key)
    kept = jax.random.bernoulli(dropout, 0.8, x.shape)
    loss, gradients = jax.value_and_grad(lambda p: jnp.mean((kept * x @ p["weights"] - x) ** 2))(
        params
    )
    updates, opt_state = optimizer.update(gradients, opt_state)
    return optax.apply_updates(params, updates), opt_state, key, loss


params, opt_state, key = run.values()
for x in batches[done : int(sys.argv[1])]:
    params, opt_state, key, loss = step(params, opt_state, key, x)
with open("last.pkl", "wb") as file:
    pickle.dump((int(sys.argv[1]), {"params": params, "opt_state": opt_state, "key": key}), file)
