"""Next-sample prediction with an Elman network."""

import hashlib

import numpy as np
from tape import Node

HIDDEN, LENGTH, BATCH = 12, 16, 8

rng = np.random.default_rng(19)
shapes = {"w_in": (1, HIDDEN), "w_rec": (HIDDEN, HIDDEN), "w_out": (HIDDEN, 1)}
params = {name: Node(rng.normal(0, 0.25, shape)) for name, shape in shapes.items()}
print("training", set(params))

for step in range(1, 11):
    wave = np.sin(0.4 * np.arange(LENGTH + 1)[:, None, None] + rng.uniform(0, 6.28, (BATCH, 1)))
    hidden, loss = Node(np.zeros((BATCH, HIDDEN))), Node(np.float64(0))
    for t in range(LENGTH):
        hidden = (Node(wave[t]) @ params["w_in"] + hidden @ params["w_rec"]).tanh()
        loss = loss + (hidden @ params["w_out"]).mse(wave[t + 1])
    loss.backward()
    for p in params.values():
        p.value = p.value - 0.1 / LENGTH * p.grad
        p.grad = np.zeros_like(p.value)
    print(f"step {step} loss {loss.value / LENGTH:.4f}")

np.savez("rnn.npz", **{name: p.value for name, p in params.items()})
print("digest", hashlib.sha256(b"".join(p.value.tobytes() for p in params.values())).hexdigest())
