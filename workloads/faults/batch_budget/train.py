import hashlib
import os

import numpy as np

options = dict(part.split(":") for part in os.environ.get("TRAINER_ALLOC_CONF", "").split(",") if part)
arena = np.zeros(int(options.get("arena_kb", "16")) * 128)

rng = np.random.default_rng(1)
weights = np.zeros(32)
for step in range(1, 9):
    x = arena[: 128 * 32].reshape(128, 32)
    x[:] = rng.normal(size=x.shape)
    error = x @ weights - x[:, 0]
    weights -= 0.1 * x.T @ error / len(x)
    print(f"step {step} loss {np.mean(error**2):.4f}")

np.save("weights.npy", weights)
print("digest", hashlib.sha256(weights.tobytes()).hexdigest())
