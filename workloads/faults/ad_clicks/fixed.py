"""Factorisation machine for click-through prediction."""

import hashlib
import random

import jax
import jax.numpy as jnp
import numpy as np
import optax
from features_fixed import NUM_ROWS, VOCAB, encode

random.seed(11)
log = [{field: random.choice(values) for field, values in VOCAB.items()} for _ in range(640)]
clicks = np.float32([random.random() < (0.6 if r["slot"] == "feed" else 0.1) for r in log])
print("markets:", ", ".join({r["country"] for r in log}))

params = {
    "linear": np.zeros(NUM_ROWS, np.float32),
    "factors": np.random.default_rng(11).normal(0, 0.05, (NUM_ROWS, 4)).astype(np.float32),
}
tx = optax.adagrad(0.2)
opt_state = tx.init(params)


def loss_fn(params, ids, labels):
    v = params["factors"][ids]
    pairs = 0.5 * jnp.sum(v.sum(1) ** 2 - (v**2).sum(1), axis=-1)
    logits = params["linear"][ids].sum(1) + pairs
    return optax.sigmoid_binary_cross_entropy(logits, labels).mean()


@jax.jit
def update(params, opt_state, ids, labels):
    loss, grads = jax.value_and_grad(loss_fn)(params, ids, labels)
    updates, opt_state = tx.update(grads, opt_state)
    return optax.apply_updates(params, updates), opt_state, loss


for step in range(10):
    window = slice(64 * step, 64 * (step + 1))
    params, opt_state, loss = update(params, opt_state, encode(log[window]), clicks[window])
    print(f"step {step + 1} logloss {float(loss):.4f}")

weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(params))
print("digest", hashlib.sha256(weights).hexdigest())
